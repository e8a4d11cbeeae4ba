from copy import copy

import numpy as np
import pandas as pd
import pytest
import torch
from torch.autograd import gradcheck
from torch.nn.functional import leaky_relu

import graphrec
from graphrec.data import RATES
from graphrec.data.events import merge_repeats, select_events
from graphrec.data.levels import rating_levels
from graphrec.models import CFKG, GCMC, KGAT, KGCMC, RippleNet
from graphrec.nn import RatingConv
from graphrec.nn.facts import Facts
from graphrec.training import Batches
from tests.helpers import graph_of, random_edges


@pytest.mark.parametrize("attention", [True, False])
def test_one_softmax_spans_all_of_a_nodes_levels(attention):
    layer, edges, level = RatingConv(4, attention), random_edges(5, 6, 30), torch.randint(3, (30,))
    sent, own, keep = torch.randn(5, 3, 4), torch.randn(6, 3, 4), torch.rand(30) < 0.8
    chosen = (edges[1] == 1) & keep
    values, logits = sent[edges[0], level][chosen], torch.zeros(int(chosen.sum()))
    if attention:
        a, b = layer.attention.data.normal_()
        logits = leaky_relu(values @ a + own[1, level[chosen]] @ b, 0.2)
    expected = torch.zeros(3, 4).index_add(0, level[chosen], logits.softmax(0)[:, None] * values)
    torch.testing.assert_close(layer((sent, own), edges, level, keep)[1], expected)
    ends = [x.double().requires_grad_() for x in (sent, own)]
    assert gradcheck(lambda *x: layer.double()(x, edges, level), ends)


def test_many_distinct_ratings_become_ten_levels():
    level, values = rating_levels(torch.linspace(0, 100, 1000))
    assert level.bincount().tolist() == [100] * 10
    torch.testing.assert_close(values, torch.arange(5.0, 100, 10), atol=0.1, rtol=0)
    assert rating_levels(torch.tensor([4.0, 0.5, 4.0]))[0].tolist() == [1, 0, 1]


@pytest.mark.parametrize("cls", [GCMC, KGCMC])
def test_a_targets_rating_does_not_reach_its_own_prediction(cls, parts):
    graph = merge_repeats(parts[0])
    changed = copy(graph)
    changed[RATES].rating = graph[RATES].rating.clone()
    changed[RATES].rating[:50] = 6 - changed[RATES].rating[:50]
    states = []
    for each in graph, changed:
        torch.manual_seed(0)
        model = cls()
        model.setup(each, "rating")
        model.encoder.by_level.data.normal_()
        states.append(model(Batches(model, each).step(torch.arange(50))[0]))
    torch.testing.assert_close(*states, rtol=0, atol=0)


def test_the_graph_places_items_that_nobody_has_liked(tables):
    def found(**side):
        graph = tables.graph(**side)
        is_new = graph[RATES].edge_index[1] % 5 == 0
        recommender = graphrec.fit(KGCMC(), select_events(graph, ~is_new), epochs=8)
        new = graph["item"].raw_id[::5]
        assert recommender.recommend(k=60).item.isin(new).any()
        candidates = pd.merge(
            *(pd.Series(ids, name=n) for n, ids in (("user", graph["user"].raw_id), ("item", new))),
            "cross",
        )
        test = select_events(graph, is_new)
        return graphrec.evaluate(recommender, test, metrics="recall", candidates=candidates)[
            "recall@10"
        ]

    chance = 10 / 32
    genres = tables.knowledge.query("relation == 'genre'")["tail"].to_numpy()
    table = pd.DataFrame({"item": tables.links.item, "genre": genres})
    others = np.random.default_rng(0).permutation(tables.links.entity.to_numpy(copy=True))
    assert found() > 1.8 * chance
    assert found(knowledge=None, links=None, items=table) > 1.8 * chance
    assert found(links=tables.links.assign(entity=others)) < 1.25 * chance


def ragged():
    """``x`` and ``y`` share an entity, ``z``'s entity has no triple, and ``w`` has no entity."""
    return graph_of(
        [("a", "x"), ("a", "w"), ("b", "y"), ("b", "z"), ("c", "w")],
        knowledge=pd.DataFrame(
            [("e", "by", "f"), ("f", "in", "g")], columns=["head", "relation", "tail"]
        ),
        links=pd.DataFrame({"item": ["x", "y", "z"], "entity": ["e", "e", "lonely"]}),
    )


@pytest.mark.parametrize(
    "model", [KGCMC(), KGCMC.paper(), CFKG(), KGAT(), RippleNet()], ids=lambda m: repr(m)[:12]
)
def test_items_with_no_entity_and_entities_with_no_triple(model):
    lists = graphrec.fit(model, ragged(), epochs=3).recommend()
    assert len(lists) == 7 and np.isfinite(lists.score).all() and not lists.fallback.any()


def test_an_item_takes_the_place_of_its_entity():
    graph = ragged()
    names = np.concatenate([graph[kind].raw_id for kind in ("user", "item", "entity")])
    facts = Facts.among_all(graph, likes=False)
    found = list(zip(names[facts.head], facts.relation.tolist(), names[facts.tail], strict=True))
    assert found[:3] == [("x", 0, "f"), ("f", 1, "g"), ("y", 2, "x")]
    assert found[3:] == [(tail, relation + 4, head) for head, relation, tail in found[:3]]


def test_the_gru_reads_the_most_visited_entity_last():
    context = graphrec.fit(KGCMC(neighbours=2, walks=100), ragged(), epochs=1).model.context
    names = np.array([*ragged()["entity"].raw_id, "nothing"])
    nothing = ["nothing"] * 2
    assert names[context.visited].tolist() == [nothing, ["g", "f"], ["g", "f"], nothing]


def test_no_ripple_comes_from_the_item_being_predicted():
    """Each item has a maker of its own, so any triple that names one tells where it came from."""
    facts = pd.DataFrame([(n, "by", f"maker{n}") for n in range(6)])
    likes = pd.DataFrame([(user, item) for user in "abc" for item in range(6)] + [("d", 0)])
    graph, model, seen = (
        graphrec.build_graph(likes, knowledge=facts, links="same_id"),
        RippleNet(),
        [],
    )
    model(graph)
    model.register_forward_hook(lambda _, given, state: seen.append((given[0], state)))
    for step in Batches(model, graph):
        model.loss(*step)
    ((marked, state),) = seen
    own = model.inputs.table[4 + marked["user"].target]
    second_hop = state["tails"][state["ripples"][:, 1]]  # which leads back to items
    assert not (second_hop == own[:, None]).all(2).any()
    assert (state["ripples"] > 0).all((1, 2)).tolist() == (marked["user"].seed < 3).tolist()


def test_an_item_hears_its_siblings_and_most_those_through_a_rare_neighbour():
    makers = [(0, "rare"), (1, "rare"), (0, "common"), (2, "common"), (3, "common"), (4, "alone")]
    facts = pd.DataFrame([(item, "by", maker) for item, maker in makers])
    model = KGCMC(factors=5)
    model(graph_of([("a", item) for item in range(5)], knowledge=facts, links="same_id"))
    rare, common = 2**-1.5, 3**-1.5
    received = model.context.siblings(torch.eye(5), None)[0]
    torch.testing.assert_close(
        2 * received[0], torch.tensor([rare + common, rare, common, common, 0])
    )
    assert not received[4].any()
