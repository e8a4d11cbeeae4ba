import pandas as pd
import pytest
import torch

import graphrec
from graphrec import InputError
from graphrec.datasets import generate
from graphrec.models import ARMF, EASE, NCF, LightGCN, SocialMF
from tests.helpers import by_hand, graph_of, rows_of


def test_the_best_epoch_is_kept(parts):
    recommender = graphrec.fit(LightGCN(patience=2), parts[0], valid=parts[1])
    figures = recommender.history["ndcg@10"]
    assert figures.idxmax() == len(figures) - 3
    again = graphrec.fit(LightGCN(), parts[0], epochs=figures.idxmax() + 1)
    assert torch.equal(again.model.inputs.table, recommender.model.inputs.table)


def test_without_validation_data_every_row_is_learnt(parts):
    recommender = graphrec.fit(LightGCN(), parts[0])
    assert recommender.model.epochs < LightGCN().epochs
    model = LightGCN(temperature=recommender.model.temperature)
    again = graphrec.fit(model, parts[0], epochs=recommender.model.epochs)
    assert torch.equal(again.model.inputs.table, recommender.model.inputs.table)


def test_an_open_setting_is_chosen_on_validation_data(parts):
    def merit(model):
        return graphrec.fit(model, parts[0], valid=parts[1]).history["ndcg@10"].item()

    values = EASE().choices()["regularization"]
    assert merit(EASE()) == max(merit(EASE(regularization=each)) for each in values)


def test_validation_events_count_as_seen(parts):
    lists = graphrec.fit("itempop", parts[0], valid=parts[1]).recommend(k=160)
    assert not {row[:2] for row in rows_of(parts[1])} & set(
        zip(lists.user, lists.item, strict=True)
    )


@pytest.mark.parametrize(("low", "high", "min_rating"), [(0, 1, None), (-1, 1, None), (3, 4, 4)])
def test_a_dislike_is_seen_and_is_no_like(low, high, min_rating):
    rows = [("a", "bad", low), ("b", "bad", low), ("c", "bad", high), ("a", "good", high)]
    rows += [("d", "good", high)]
    graph = graph_of(rows, "user item rating")
    recommender = graphrec.fit("itempop", graph, min_rating=min_rating)
    assert recommender.recommend("nobody").item.tolist() == ["good", "bad"]
    assert recommender.recommend("b").item.tolist() == ["good"]


def test_the_callers_model_and_graph_stay_as_they_were(parts):
    model, before = ARMF(), (parts[0].edge_types, rows_of(parts[0]))
    graphrec.fit(model, parts[0], epochs=2)
    assert not model.state_dict()
    assert model.epochs == ARMF().epochs
    assert (parts[0].edge_types, rows_of(parts[0])) == before


def test_a_graph_built_by_hand_has_its_indices_as_ids():
    graph = by_hand(4, 5, rates=[[0, 4], [1, 4], [1, 2], [3, 4]])
    assert graphrec.fit("ease", graph).recommend(3).item.tolist() == [2]


def test_fitting_works_where_gradients_are_off(parts):
    with torch.no_grad():
        history = graphrec.fit(LightGCN(), parts[0], epochs=3).history
    assert history.loss.is_monotonic_decreasing


def test_divergence_stops_with_its_cause(parts):
    with pytest.raises(InputError, match="diverged.*learning_rate"):
        graphrec.fit(NCF(learning_rate=1e12), parts[0], epochs=3)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (ARMF, {}, "takes a model such as"),
        (ARMF(), {"task": "ranking"}, "ARMF does rating"),
        (SocialMF(), {}, "needs a trust table"),
        (EASE(), {"min_rating": 9}, "min_rating too high"),
        (EASE(), {"device": "cuda:99"}, "cannot use device"),
        (EASE(), {"epochs": 0}, "epochs must be"),
        (EASE(), {"valid": pd.DataFrame()}, "expected a graph"),
    ],
)
def test_a_bad_request_is_named(model, options, message):
    with pytest.raises(InputError, match=message):
        graphrec.fit(model, graph_of([("a", "x", 3), ("b", "y", 4)], "user item rating"), **options)


def test_large_batches_repeat_on_several_threads(threads):
    threads(2)
    graph = generate(2000, 1000, 100_000).graph()
    one, other = (
        graphrec.fit(LightGCN(max_steps=1), graph, epochs=3).model.inputs.table for _ in range(2)
    )
    assert torch.equal(one, other)
    assert not torch.are_deterministic_algorithms_enabled()
