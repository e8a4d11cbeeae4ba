import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import HeteroData

import graphrec
from graphrec import InputError
from graphrec.data import RATES
from graphrec.datasets import generate
from graphrec.models import (
    ARMF,
    EASE,
    GCMC,
    IALS,
    KGCMC,
    MAGN,
    NCF,
    Blend,
    DriftLSTM,
    ItemPop,
    PathRanker,
    RecentPop,
)
from graphrec.training.auto import Plan
from tests.helpers import graph_of, rows_of


def planted(**changes):
    """Users have few likes and true friends. Times say nothing."""
    return generate(900, 120, 3600, groups=4, friends=8, drift=0, **changes)


@pytest.fixture(scope="module")
def social():
    tables = planted()
    graph = graphrec.build_graph(tables.interactions[["user", "item"]], trust=tables.trust)
    return graphrec.split(graph, by="user", sizes=(0.5, 0.25, 0.25))


@pytest.fixture(scope="module")
def chosen(social):
    return graphrec.fit("auto", social[0], valid=social[1])


def test_it_finds_that_trust_helps_and_beats_models_without(chosen, social):
    assert list(chosen.choice.verdicts) == ["trust"] and chosen.choice.verdicts["trust"].helped
    assert "trust: helped" in str(chosen.choice)
    assert "PathRanker" in repr(chosen.model) or "MAGN" in repr(chosen.model)  # which read trust
    plain = graphrec.fit(EASE(), social[0], valid=social[1])
    ours, theirs = (graphrec.evaluate(each, social[2])["ndcg@10"] for each in (chosen, plain))
    assert ours > 1.1 * theirs


def test_random_friends_are_not_said_to_help():
    tables = planted(homophily=0)
    graph = graphrec.build_graph(tables.interactions[["user", "item"]], trust=tables.trust)
    choice = graphrec.fit(Blend(members=(IALS(factors=8), EASE(), MAGN(factors=32))), graph).choice
    assert not choice.verdicts["trust"].helped


def test_the_choice_is_saved_and_refit_repeats_it(chosen, social, tmp_path):
    chosen.save(tmp_path / "model")
    loaded = graphrec.load(tmp_path / "model")
    assert loaded.choice == chosen.choice
    again = loaded.refit(social[0])
    assert repr(again) == repr(chosen) and again.choice == chosen.choice
    pairs = [row[:2] for row in rows_of(social[2])]
    pd.testing.assert_frame_equal(again.predict(pairs), chosen.predict(pairs))
    assert repr(loaded.refit(social[0], seed=1).model) == repr(chosen.model)
    with pytest.raises(InputError, match="learnt from a trust table"):
        loaded.refit(graph_of(pairs))


def test_ratings_learn_from_every_row_and_repeat(parts):
    graph = graph_of([row[:3] for row in rows_of(parts[0])], "user item rating")
    one, other = (graphrec.fit("auto", graph, task="rating") for _ in range(2))
    assert one.choice == other.choice and one.choice.metric == "rmse"
    assert one.catalogue.trained_on.sum() == graph[RATES].num_edges
    single = graphrec.fit(ARMF(), graph)
    ours, theirs = (graphrec.evaluate(each, parts[2])["rmse"] for each in (one, single))
    assert ours < 1.01 * theirs


def test_the_plan_follows_the_edges_and_the_size(parts):
    def planned(graph):
        return {type(each) for each in Plan.of(graph, "ranking").blend.members}

    assert planned(parts[0]) >= {PathRanker, EASE, MAGN, GCMC, DriftLSTM, RecentPop}
    large = HeteroData()
    large["user"].num_nodes = large["item"].num_nodes = 500_000
    large[RATES].edge_index = torch.randint(500_000, (2, 3_000_000))
    assert planned(large) == {PathRanker, IALS}


def test_a_candidate_that_cannot_run_is_left_out(parts, caplog):
    members = (IALS(factors=10**9), EASE(), NCF(learning_rate=1e12))
    assert isinstance(graphrec.fit(Blend(members=members), parts[0]).model, EASE)
    assert caplog.text.count("left out") == 2
    with pytest.raises(InputError, match="needs about"):
        graphrec.fit(Blend(members=members, weights=(1, 1, 1)), parts[0])


def test_too_little_data_to_choose_on():
    recommender = graphrec.fit("auto", graph_of([("a", "x"), ("b", "y")]))
    assert recommender.recommend("a").item.tolist() == ["y"]
    assert "not compared" in str(recommender.choice)


@pytest.mark.parametrize("others", [(MAGN(), KGCMC(local=False)), (EASE(), KGCMC(), DriftLSTM())])
def test_a_blend_is_the_sum_of_members_who_know_different_nodes(others, tables, tmp_path):
    events = tables.interactions.query("user != 'user5' and item != 'item5'")
    train, valid, _ = graphrec.split(tables.graph(interactions=events))
    members = (ItemPop(), *others)
    blend = Blend(members=members, weights=range(1, len(members) + 1))
    graphrec.fit(blend, train, valid=valid, epochs=2).save(tmp_path / "model")
    recommender = graphrec.load(tmp_path / "model")
    pairs = pd.MultiIndex.from_product([["user1", "user5", "new"], train["item"].raw_id])
    alone = [
        graphrec.fit(each, train, valid=valid, epochs=2).predict(pairs).score for each in members
    ]
    found = recommender.predict(pairs)
    np.testing.assert_allclose(
        found.score, np.dot([x.scale for x in recommender.scorer.members], alone), atol=1e-4
    )
    lists = recommender.recommend(["user1", "user5", "new"], k=200, exclude_seen=False)
    both = lists.merge(found, on=["user", "item"])
    assert len(both) == len(found)
    np.testing.assert_allclose(both.score_x, both.score_y, atol=1e-4)
    assert len(recommender.recommend_for(["item5", "item1"], friends="user5")) == 10
    assert {"item", "fact"} <= set(recommender.explain("user1", "item5", k=99).table.kind)


@pytest.mark.parametrize(
    "settings", [{}, {"members": (EASE(), ARMF())}, {"members": (EASE(),), "weights": (1, 2)}]
)
def test_an_impossible_blend_is_refused(settings):
    with pytest.raises(InputError, match="Blend"):
        Blend(**settings)
