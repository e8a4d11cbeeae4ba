import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import graphrec
from graphrec import InputError
from graphrec.experiments.statistics import Estimate, holm
from graphrec.models import EASE, IALS, BiasedMF, Biases, ItemPop
from tests.helpers import graph_of, rows_of


@pytest.fixture(scope="module")
def compared(parts):
    models = {"pop": ItemPop(), "=als": IALS(), "ease": "EASE"}
    return graphrec.compare(models, parts[0], valid=parts[1], test=parts[2])


def test_figures_intervals_and_tests_are_the_textbook_ones(compared, parts):
    pop, ease = (
        graphrec.evaluate(graphrec.fit(model, parts[0], valid=parts[1]), parts[2]).per_user[
            "ndcg@10"
        ]
        for model in (ItemPop(), EASE())
    )
    row = compared.table.loc["pop"]
    assert compared.table.index[-1] == "pop" and row["ndcg@10"] == pytest.approx(pop.mean())
    interval = stats.ttest_1samp(pop, 0).confidence_interval()
    assert (row["ndcg@10_low"], row["ndcg@10_high"]) == pytest.approx(interval)
    by_model = compared.users.pivot(index="user", columns="model", values="ndcg@10")
    tests = compared.tests.query("metric == 'ndcg@10'")
    plain = [stats.ttest_rel(by_model[row.a], by_model[row.b]).pvalue for row in tests.itertuples()]
    np.testing.assert_allclose(tests.p, holm(np.array(plain)), rtol=1e-6)
    assert tests.difference[1] == pytest.approx(pop.mean() - ease.mean())
    assert row.p < 0.001 and np.isnan(compared.table.p.iloc[0])


def test_holm():
    assert holm(np.array([0.03, 0.01, 0.04, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_an_interval_of_rmse_covers_the_truth_though_users_differ():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(200):
        rows, errors = rng.integers(1, 30, 300), rng.exponential(1, 300) ** 0.5
        users = pd.DataFrame({"user": range(300), "rows": rows, "rmse": errors})
        low, high = Estimate.of(users, "rmse").interval()
        covered += low < 1 < high
    assert 180 <= covered <= 198


def test_folds_pool_every_rating_and_seeds_do_not_narrow_the_interval(parts):
    graph = graph_of([row[:3] for row in rows_of(parts[0])], "user item rating")
    models = [Biases(epochs=10), BiasedMF(epochs=10)]
    one, two = (graphrec.compare(models, graph, folds=3, seeds=count) for count in np.arange(1, 3))
    assert one.record["task"] == "rating" and len(two.runs) == 12
    assert sum(each["rows"] for each in one.record["tested"]) == len(rows_of(graph))
    pooled = one.runs.groupby("model").rmse.agg(lambda x: (x**2).mean() ** 0.5)
    assert dict(one.table.rmse) == pytest.approx(dict(pooled), rel=1e-3)
    widths = [(each.table.rmse_high - each.table.rmse_low).to_numpy() for each in (one, two)]
    np.testing.assert_allclose(*widths, rtol=0.1)


def test_times_are_cut_and_the_checksum_follows_the_data(tables):
    events = tables.interactions
    changed = events.assign(rating=events.rating.where(events.index > 0, 0.5))
    records = [
        graphrec.compare(["itempop"], graphrec.build_graph(x)).record
        for x in (events, events, changed)
    ]
    assert records[0]["split"]["by"].startswith("time")
    assert records[0]["data"] == records[1]["data"] != records[2]["data"]


def test_the_files(compared, tmp_path):
    compared.save(tmp_path / "out")
    record = json.loads((tmp_path / "out" / "record.json").read_text())
    assert record["models"]["=als"]["factors"] == 64 and "torch" in record["versions"]
    assert "log2" in record["metrics"]["ndcg@10"] and record["tested"][0]["users"] > 100
    assert "'=als" in pd.read_csv(tmp_path / "out" / "table.csv").model.tolist()
    assert (tmp_path / "out" / "comparison.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ([], {}, "one or more models"),
        (["ease", "armf"], {}, "ease does ranking"),
        (["ease"], {"metrics": "rmse"}, "task='rating'"),
        (["ease"], {"metrics": "luck"}, "no metric"),
        (["ease"], {"seeds": 0}, "seeds"),
    ],
)
def test_a_bad_request_is_named(models, options, message, parts):
    with pytest.raises(InputError, match=message):
        graphrec.compare(models, parts[0], **options)
