"""Living in someone's program: its forks, its threads and its settings of torch."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from threadpoolctl import threadpool_info

import graphrec
from graphrec.datasets import generate
from graphrec.models.registry import built_in_models
from graphrec.ops import top_k_dot
from tests.helpers import same_weights


@pytest.mark.filterwarnings("ignore:.*use of fork")  # which is what it tests
def test_a_forked_child_serves_and_trains(threads):
    threads(2)
    graph = generate(users=3000, items=2000, events=40_000).graph()
    recommender = graphrec.fit("IALS", graph, epochs=1)
    indexed, expected = recommender.indexed(), recommender.recommend()

    def work():
        assert recommender.recommend().equals(expected) and len(indexed.recommend())
        graphrec.fit("LightGCN", graph, epochs=1)

    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


def test_fits_and_loads_in_threads_keep_to_their_seeds(parts, tmp_path):
    def fit(seed):
        graphrec.fit("NCF", parts[0], seed=seed, epochs=4).save(tmp_path / str(seed))
        return graphrec.load(tmp_path / str(seed))

    alone, before = [*map(fit, range(4))], torch.get_rng_state()
    with ThreadPoolExecutor(3) as pool:
        assert all(map(same_weights, alone, pool.map(fit, range(4))))
    assert torch.equal(torch.get_rng_state(), before)


def test_ranking_in_threads_leaves_blas_as_it_was():
    def counts():
        return [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]

    before, vectors = counts(), torch.randn(600, 16)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: top_k_dot(vectors, vectors, 5), range(200)))
    assert counts() == before


@pytest.mark.parametrize("name", built_in_models())
def test_a_default_type_of_float64_changes_nothing(name, tmp_path):
    def answers():
        train, test = graphrec.split(generate(40, 30, 500).graph(), sizes=(0.8, 0.2))
        graphrec.fit(name, train, epochs=2).save(tmp_path / "model")
        recommender = graphrec.load(tmp_path / "model")
        assert np.isfinite(list(graphrec.evaluate(recommender, test).values())).all()
        recommender.explain("user1", "item1"), recommender.similar_items("item1")
        return pd.concat([recommender.recommend(), recommender.recommend_for("item1", 5, "user1")])

    usual = answers()
    torch.set_default_dtype(torch.float64)
    try:
        found = answers()
    finally:
        torch.set_default_dtype(torch.float32)
    np.testing.assert_allclose(found.score, usual.score, rtol=1e-3, atol=1e-3)
