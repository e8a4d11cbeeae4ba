"""What PathRanker learns from, and that it learns nothing from a hidden edge."""

from copy import copy

import numpy as np
import pandas as pd
import pytest
import torch

import graphrec
from graphrec import InputError
from graphrec.data import DISLIKES, RATES
from graphrec.data.events import select_events
from graphrec.datasets import generate
from graphrec.models import PathRanker
from graphrec.models.paths.derive import derive
from graphrec.models.paths.hiding import folds
from graphrec.serving.paths.histories import signals
from graphrec.serving.paths.plan import Plan
from graphrec.training.problem import Problem
from tests.helpers import graph_of, state_of

SMALL = PathRanker(candidates=40, neighbours=20, lists=1500)


def with_other_edges(graph):
    graph = copy(graph)
    graph["tag"].num_nodes = 9
    for edge_type in (
        ("user", "viewed", "item"),
        ("user", "follows", "tag"),
        ("tag", "marks", "item"),
        ("item", "sent_to", "user"),
        ("item", "goes_with", "item"),
        ("user", "messaged", "user"),
    ):
        ends = [torch.randint(graph[kind].num_nodes, (300,)) for kind in edge_type[::2]]
        graph[edge_type].edge_index = torch.stack(ends)
    return graph


@pytest.mark.parametrize("cut", ["random", "last", "time"])
def test_the_kernels_compute_what_the_layers_define(cut, parts):
    graph = with_other_edges(parts[0])
    graph[RATES].weight = torch.rand(graph[RATES].num_edges) + 0.5
    fitted = graphrec.fit(
        SMALL.with_settings(hold_out=cut, hidden=10, walks=cut == "random"), graph
    )
    users, items = torch.arange(0, 240, 20), torch.arange(160)
    with torch.no_grad():
        defined = fitted.model.score_all(state_of(fitted), users, items)
    np.testing.assert_allclose(fitted.scorer.tile(users.numpy(), items.numpy()), defined, atol=2e-3)
    kinds = set(fitted.path_worth().table.kind)
    assert kinds >= {"viewed", "follows", "sent_to", "goes_with", "messaged", "trust", "knowledge"}


@pytest.mark.parametrize("cut", ["random", "last", "time"])
def test_no_hidden_edge_reaches_its_own_features(cut, parts):
    """A list's features follow from the tables and its signals. Neither may change with it."""
    graph = Problem.of(SMALL, "ranking", None, parts[0], None).graph

    def first_list(graph):
        fold = next(folds(graph, cut, np.random.default_rng(0)))
        state = derive(fold.graph, cut, 20, 16, torch.device("cpu"))
        history = fold.histories(state).select(np.array([0]))
        return fold, [*state.values(), *signals(Plan.unpacked(state["plan"]), state, history)]

    fold, inputs = first_list(graph)
    user, item = graph[RATES].edge_index
    wanted = torch.from_numpy(fold.wanted.select(np.array([0])).columns)
    is_hidden = (user == fold.users[0]) & torch.isin(item, wanted)
    unseen = np.setdiff1d(np.arange(160), item[user == fold.users[0]])[: len(wanted)]
    changed = copy(graph)
    moved = item.masked_scatter(is_hidden, torch.from_numpy(unseen))
    changed[RATES].edge_index = torch.stack([user, moved])
    changed[RATES].rating = graph[RATES].rating + is_hidden

    other, other_inputs = first_list(changed)
    assert other.wanted.select(np.array([0])).columns.tolist() == unseen.tolist() != []
    for one, another in zip(inputs, other_inputs, strict=True):
        np.testing.assert_array_equal(one, another)
    if cut == "time":
        assert fold.graph[DISLIKES].time.max() < graph[RATES].time[is_hidden].min()


def test_pure_noise_is_ranked_no_better_than_by_chance():
    """With a leak, each list's hidden items would stand out, and some kind would seem of worth."""
    pairs = np.random.default_rng(0).integers(300, size=(4000, 2))
    assert graphrec.fit(SMALL, graph_of(pairs)).path_worth().table.z.max() < 3


def test_a_copy_of_the_interactions_made_before_a_split_is_not_read(tables):
    graph = tables.graph()
    graph["item", "rated_by", "user"].edge_index = graph[RATES].edge_index.flip(0)
    graph["user", "has", "item"].edge_index = graph[RATES].edge_index
    assert set(graphrec.split(graph)[0].edge_types) == set(tables.graph().edge_types)
    train = select_events(graph, torch.arange(3000))
    del train["user", "has", "item"]
    assert "rated_by" not in set(graphrec.fit(SMALL, train).path_worth().table.kind)


def few_likes_each(name):
    """Only the side table tells a user's circle, or an item's genre, with any certainty."""
    size, focus = ((900, 120, 2700), 0.6) if name == "trust" else ((400, 3000, 2400), 0.95)
    tables = generate(*size, groups=12, focus=focus, friends=12, drift=0)
    side = {"trust": tables.trust} if name == "trust" else {"knowledge": tables.knowledge}
    links = {"links": tables.links} if name == "knowledge" else {}
    return graphrec.build_graph(tables.interactions[["user", "item"]], **side, **links)


@pytest.mark.parametrize(
    ("name", "edge_type", "renamed"),
    [
        ("trust", ("user", "trusts", "user"), None),
        ("trust", ("user", "trusts", "user"), "lives_near"),
        ("knowledge", ("item", "is", "entity"), None),
    ],
)
def test_it_gains_from_side_edges_and_says_so(name, edge_type, renamed):
    graph = few_likes_each(name)
    if renamed:  # a type that no code has heard of
        index, name = graph[edge_type].edge_index, renamed
        del graph[edge_type]
        graph[edge_type := ("user", renamed, "user")].edge_index = index
    train, test = graphrec.split(graph, by="user", sizes=(0.7, 0.3))
    shuffled, (source, target) = copy(train), train[edge_type].edge_index
    shuffled[edge_type].edge_index = torch.stack([source, target[torch.randperm(len(target))]])
    true, false = (graphrec.fit(SMALL, each) for each in (train, shuffled))
    ours, theirs = (graphrec.evaluate(each, test)["ndcg@10"] for each in (true, false))
    assert ours > 1.1 * theirs
    z = [each.path_worth().table.set_index("kind").z[name] for each in (true, false)]
    assert z[0] > 2 > z[1]


def test_dislikes_tell_of_taste():
    """Each circle dislikes ten items of its own, and a user has hardly any likes."""
    rng, rows = np.random.default_rng(0), []
    for user in range(600):
        rows += [(user, f"bad{user % 6}-{n}", 1) for n in rng.choice(10, 3, replace=False)]
        rows += [(user, f"good{user % 6}-{n}", 5) for n in rng.choice(10, 3, replace=False)]
    fitted = graphrec.fit(SMALL, graph_of(rows, "user item rating"))
    found = fitted.recommend_for(ratings={"bad2-0": 1, "bad2-1": 1}, k=5)
    assert found.item.str.startswith("good2").all() and not found.fallback.any()


@pytest.mark.parametrize("by", ["time", "last", "random"])
def test_the_hold_out_follows_the_validation_data(by, tables):
    train, valid, _ = graphrec.split(tables.graph(trust=None, knowledge=None, links=None), by=by)
    assert graphrec.fit(SMALL, train, valid=valid).model.hold_out == by


def test_one_time_for_all_still_teaches_the_ranker(tables):
    events = tables.interactions.assign(time=1_700_000_000)
    model = graphrec.fit(SMALL, graphrec.build_graph(events)).model
    assert model.hold_out == "random" and model.ranker.output.any()


def test_side_edges_that_all_come_after_a_cut(parts):
    graph = with_other_edges(parts[0])
    graph["tag", "marks", "item"].time = graph[RATES].time.max().repeat(300)
    assert len(graphrec.fit(SMALL, graph).recommend("user1")) == 10


def test_a_hold_out_that_the_data_cannot_give_is_refused():
    with pytest.raises(InputError, match="needs a time column or ordered=True"):
        graphrec.fit(PathRanker(hold_out="last"), graph_of([("a", "x"), ("b", "y")]))


def test_empty_side_tables_change_nothing_but_the_paths(parts):
    graph = with_other_edges(parts[0])
    for edge_type in set(graph.edge_types) - {RATES}:
        del graph[edge_type]
        graph[edge_type].edge_index = torch.zeros(2, 0, dtype=torch.long)
    fitted = graphrec.fit(SMALL, graph)
    assert graphrec.evaluate(fitted, parts[2])["ndcg@10"] > 0.1
    assert fitted.explain("user1", fitted.recommend("user1").item[0]).paths.share.sum() > 0


AWKWARD = {
    "no overlap": [(n, f"{n}-{k}") for n in range(20) for k in range(3)],
    "one event each": [(n, f"i{n % 7}") for n in range(100)],
    "fifty rows": [(n % 9, f"i{n * n % 23}") for n in range(50)],
    "hubs": [(0, f"i{n}") for n in range(1500)] + [(n, f"i{n % 2}") for n in range(1, 1500)],
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("ordered", [False, True])
def test_awkward_graphs_give_full_lists(name, ordered):
    rows = pd.DataFrame(AWKWARD[name], columns=["user", "item"])
    fitted = graphrec.fit(SMALL, graphrec.build_graph(rows, ordered=ordered))
    found = fitted.recommend([1, 2, "nobody"], k=5)
    assert len(found) == 15 and np.isfinite(found.score).all() and found.merge(rows).empty
    assert np.isfinite(fitted.predict([(0, rows.item[1])]).score).all()
