from copy import copy

import numpy as np
import pandas as pd
import pytest
import torch

import graphrec
from graphrec.data import RATES, RELATES, TRUSTS
from graphrec.datasets import generate
from graphrec.models import EASE, IALS, KGCMC, MAGN
from tests.helpers import graph_of, rows_of

USERS = [f"user{n}" for n in range(0, 240, 6)]


def without(graph, edge_type, pairs):
    is_kept = torch.tensor([row[:2] not in pairs for row in rows_of(graph, edge_type)])
    smaller = copy(graph)
    for name, values in graph[edge_type].items():
        if torch.is_tensor(values):
            smaller[edge_type][name] = values[..., is_kept]
    return smaller


def reasons(recommender, kind):
    """For each user's first item, the top reason of a kind and a random one."""
    rng, rows = np.random.default_rng(0), []
    for user, item in recommender.recommend(USERS, k=1)[["user", "item"]].to_numpy():
        ids = recommender.explain(user, item, k=500).table.query("kind == @kind").id.tolist()
        rows += [(user, item, ids[0], ids[rng.integers(len(ids))])] if len(ids) > 1 else []
    return pd.DataFrame(rows, columns=["user", "item", "top", "random"])


@pytest.mark.parametrize(
    "model", [EASE(regularization=100), IALS(factors=16), MAGN(epochs=8)], ids=repr
)
def test_training_without_the_top_item_lowers_the_score_most(model, parts):
    recommender = graphrec.fit(model, parts[0], epochs="set")
    found = reasons(recommender, "item")
    top, random = (
        recommender.refit(without(parts[0], RATES, set(zip(found.user, found[which], strict=True))))
        .predict(found)
        .score
        for which in ("top", "random")
    )
    assert top.mean() < random.mean() and (top < random).mean() > 0.6


@pytest.mark.parametrize(("model", "kind"), [(MAGN(), "friend"), (KGCMC(), "fact")], ids=repr)
def test_the_real_encoder_agrees_on_friends_and_facts(model, kind):
    tables = generate(240, 160, 2500, groups=4, homophily=0.5, drift=0)
    graph = tables.graph(interactions=tables.interactions.drop_duplicates(["user", "item"]))
    recommender = graphrec.fit(model, graph, epochs=12, min_rating=1)
    found, trained = reasons(recommender, kind).query("top != random"), recommender.model
    own = graphrec.data.events.restrict(graph, {RATES, *model.uses})

    @torch.no_grad()
    def score_without(user, item, other):
        """One edge at a time, since users share items, and items their facts."""
        head = user if kind == "friend" else item.replace("item", "work")
        smaller = without(own, TRUSTS if kind == "friend" else RELATES, {(head, other)})
        torch.manual_seed(0)
        trained.prepare(smaller)
        recommender.scorer.state.update(trained.export(smaller).state)
        vars(recommender.scorer).pop("tensors", None)
        return recommender.predict([(user, item)]).score[0]

    falls_more = [
        score_without(user, item, top) < score_without(user, item, random)
        for user, item, top, random in found.to_numpy()
    ]
    assert np.mean(falls_more) > 0.7


def test_paths_are_true_edges_and_can_be_drawn(tables, parts, tmp_path):
    recommender = graphrec.fit(KGCMC(), parts[0], epochs=3)
    item = recommender.recommend("user3", k=1).item[0]
    explanation = recommender.explain("user3", item, k=40)
    true = {(user, "likes", liked) for user, liked, *_ in rows_of(parts[0])}
    true |= {(h.replace("work", "item"), r, t) for h, r, t in tables.knowledge.to_numpy()}
    steps = {tuple(step.split()) for path in explanation.table.path for step in path.split("; ")}
    assert steps <= true and explanation.table.path.str.count(";").max() == 2
    assert explanation.table.effect.is_monotonic_decreasing
    assert explanation.score == recommender.predict([("user3", item)]).score.item()
    assert explanation.graph.number_of_edges() == len(steps) + 1
    explanation.draw().figure.savefig(tmp_path / "why.png")


def test_an_unknown_pair_has_a_fallback_and_no_reasons(parts):
    explanation = graphrec.fit("ials", parts[0]).explain("nobody", "item1")
    assert explanation.fallback and explanation.table.empty and "fallback" in str(explanation)


def test_a_user_with_thousands_of_items():
    rows = [(0, item) for item in range(3000)] + [(n % 50 + 1, n * 7 % 3100) for n in range(9000)]
    assert len(graphrec.fit(IALS(factors=8), graph_of(rows)).explain(0, 3003).table) == 10
