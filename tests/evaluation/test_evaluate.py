import numpy as np
import pandas as pd
import pytest
import pytrec_eval
import torch
from torch_geometric.metrics import LinkPredMAP

import graphrec
from graphrec import InputError
from graphrec.data.events import merge_repeats
from graphrec.evaluation.metrics import PER_USER
from graphrec.models import Model
from tests.helpers import graph_of, rows_of


class Collapsed(Model):
    def forward(self, graph):
        return {"user": torch.ones(self.sizes.users, 1), "item": torch.ones(self.sizes.items, 1)}


@pytest.mark.parametrize("k", [1, 5, 20])
def test_metrics_agree_with_trec_eval(parts, k):
    recommender = graphrec.fit("ials", parts[0], min_rating=1)
    relevant, run = {}, {}
    for user, item, *_ in rows_of(parts[2]):
        relevant.setdefault(user, {})[item] = 1
    for row in recommender.recommend(list(relevant), k).itertuples():
        run.setdefault(row.user, {})[row.item] = -float(row.rank)
    names = {
        "precision": f"P_{k}",
        "recall": f"recall_{k}",
        "hr": f"success_{k}",
        "ndcg": f"ndcg_cut_{k}",
        "trec_map": f"map_cut_{k}",
        "mrr": "recip_rank",
    }
    expected = pytrec_eval.RelevanceEvaluator(relevant, set(names.values())).evaluate(run)
    expected = pd.DataFrame(expected).T[list(names.values())]
    found = graphrec.evaluate(recommender, parts[2], k=k, metrics=list(names))
    np.testing.assert_allclose(found.per_user.loc[expected.index], expected, atol=1e-9)
    np.testing.assert_allclose(list(found.values()), expected.mean(), atol=1e-9)


def test_each_convention_has_its_name():
    hits, relevant = np.array([[True, False, True]]), np.array([5])
    found = {name: metric(hits, relevant, 3).item() for name, metric in PER_USER.items()}
    pyg = LinkPredMAP(3)
    pyg.update(torch.tensor([[0, 9, 1]]), torch.tensor([[0] * 5, list(range(5))]))
    assert found["map"] == pytest.approx(float(pyg.compute()))
    assert found["trec_map"] == pytest.approx(1 / 3)
    assert (found["recall"], found["capped_recall"]) == pytest.approx((0.4, 2 / 3))


@pytest.mark.parametrize("candidates", [None, pd.DataFrame({"user": 0, "item": range(1, 20)})])
def test_ties_are_never_wins(candidates):
    recommender = graphrec.fit(Collapsed(), graph_of([(n, n) for n in range(20)]))
    found = graphrec.evaluate(recommender, graph_of([(0, 1)]), k=[18, 19], candidates=candidates)
    assert (found["hr@18"], found["hr@19"]) == (0, 1)


def test_no_test_row_leaves_a_denominator():
    recommender = graphrec.fit("itempop", graph_of([("a", "x"), ("b", "x"), ("b", "y")]))
    test = graph_of([("a", "y"), ("a", "unheard of"), ("stranger", "x"), ("b", "unheard of")])
    found = graphrec.evaluate(recommender, test)
    assert found.per_user["recall@10"].to_dict() == {"a": 0.5, "b": 0, "stranger": 1}
    assert found["precision@10"] == pytest.approx(0.2 / 3)
    assert found["coverage@10"] == 1
    assert found.counts == {"users": 3, "users_fallback": 1, "likes": 4}


def test_candidates_are_not_masked():
    recommender = graphrec.fit("itempop", graph_of([("a", "x"), ("b", "x"), ("b", "y")]))
    test, candidates = graph_of([("a", "y")]), pd.DataFrame({"user": "a", "item": ["x", "y", "x"]})
    assert graphrec.evaluate(recommender, test)["mrr@10"] == 1
    assert graphrec.evaluate(recommender, test, candidates=candidates)["mrr@10"] == 0.5


def test_rating_errors_for_all_warm_and_cold_users(parts):
    train, test = merge_repeats(parts[0]), merge_repeats(parts[2])
    recommender = graphrec.fit("biases", train)
    table = pd.DataFrame(rows_of(test), columns=["user", "item", "rating", "time"])
    error = recommender.predict(table).score - table.rating
    is_warm = table.user.map(pd.Series(row[0] for row in rows_of(train)).value_counts()) >= 5
    found = graphrec.evaluate(recommender, test)
    for group, part in {"": error, "_warm": error[is_warm], "_cold": error[~is_warm]}.items():
        assert found[f"rmse{group}"] == pytest.approx((part**2).mean() ** 0.5)
        assert found[f"mae{group}"] == pytest.approx(part.abs().mean())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": "auc"}, "no metric is named 'auc'"),
        ({"metrics": "rmse"}, "fitted to rank"),
        ({"k": 0}, "k must be"),
        ({"candidates": pd.DataFrame({"user": ["user1"], "item": ["x"]})}, "have no candidates"),
    ],
)
def test_a_bad_request_is_named(parts, options, message):
    with pytest.raises(InputError, match=message):
        graphrec.evaluate(graphrec.fit("itempop", parts[0]), parts[2], **options)


def test_a_test_set_that_matches_no_user_is_refused(parts):
    with pytest.raises(InputError, match="matches no user"):
        graphrec.evaluate(graphrec.fit("itempop", parts[0]), graph_of([(1, 2)]))


@pytest.mark.parametrize(
    ("name", "lost", "won"),
    [("lastfm", 0.6611, 0.6651), ("AMusic", 0.2387, 0.2601), ("AToy", 0.2662, 0.3079)],
)
def test_popularity_on_deepcfs_published_candidates(real_data, name, lost, won):
    train, test, candidates = (
        real_data / "deepcf" / f"{name}.{part}"
        for part in ("train.rating", "test.rating", "test.negative")
    )
    train, test = (graphrec.build_graph(x, columns={"rating": None}) for x in (train, test))
    found = graphrec.evaluate(graphrec.fit("itempop", train), test, candidates=candidates)
    assert lost - 1e-4 <= found["hr@10"] < won


def test_rows_that_were_all_trained_on_are_refused_and_most_get_a_warning(tables, parts, caplog):
    recommender = graphrec.fit("ease", parts[0])
    with pytest.raises(InputError, match="were seen in training"):
        graphrec.evaluate(recommender, parts[0])
    assert graphrec.evaluate(recommender, parts[0], exclude_seen=False)["recall@10"] > 0
    graphrec.evaluate(recommender, tables.graph())
    assert "were seen in training" in caplog.text
