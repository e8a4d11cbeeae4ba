"""Faults that users of other toolkits have met, and that no one module here is answerable for."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

import graphrec
from graphrec.data import RATES
from graphrec.data.events import select_events
from graphrec.models import KGAT, NCF, ItemPop, LightGCN
from graphrec.samplers import VDWalk
from tests.helpers import by_hand, graph_of, rows_of


def wide(users, items):
    """Each item has a user, and each user an item."""
    graph, count = by_hand(users, items), max(users, items)
    graph[RATES].edge_index = torch.stack(
        [torch.arange(count) % users, torch.arange(count) % items]
    )
    return graph


def recorded(monkeypatch, holder, name):
    calls, original = [], getattr(holder, name)
    monkeypatch.setattr(holder, name, lambda *a, **k: calls.append(a) or original(*a, **k))
    return calls


def test_evaluation_propagates_at_most_once_and_ranks_all_users_together(monkeypatch):
    graph = wide(20_000, 20_000)
    encodings = recorded(monkeypatch, LightGCN, "export")
    recommender = graphrec.fit(LightGCN(factors=4, max_steps=1), graph, epochs=1)
    rankings = recorded(monkeypatch, graphrec.serving.scorers.base, "best_of_products")
    assert graphrec.evaluate(recommender, graph, exclude_seen=False).counts["users"] == 20_000
    recommender.recommend_for([1, 2])
    assert len(encodings) == 1 and [len(queries) for queries, *_ in rankings] == [20_000, 1]


@pytest.mark.parametrize(("users", "items"), [(1024, 50_000), (40, 1_000_000)])
def test_a_network_scores_many_users_at_once_in_tiles_of_bounded_size(users, items, monkeypatch):
    model = NCF(factors=2, layers=(2,), negatives=1, max_steps=1)
    recommender = graphrec.fit(model, wide(users, items), epochs=1)
    tiles = recorded(monkeypatch, NCF, "score_all")
    assert len(recommender.recommend()) == 10 * users
    sizes = [len(rows) * len(columns) for *_, rows, columns in tiles]
    assert sum(sizes) == users * items and np.mean(sizes) > 8000 and max(sizes) < 50_000


@pytest.mark.parametrize("model", [ItemPop(), KGAT(dropout=0.5)], ids=["ties", "dropout"])
def test_a_list_does_not_depend_on_who_else_is_asked_for(model, parts):
    recommender, users = graphrec.fit(model, parts[0], epochs=2), parts[0]["user"].raw_id[:21]
    lists = [
        pd.concat(recommender.recommend(part, 20) for part in np.split(users, count)).item.tolist()
        for count in (1, 3, 21)
    ]
    assert lists[0] == lists[1] == lists[2]


def test_a_comparison_learns_nothing_from_its_test_part(parts):
    train, valid, test = parts
    fitted = [
        graphrec.compare([LightGCN(patience=2), "ease"], train, valid=valid, test=each).runs.fitted
        for each in (test, select_events(test, torch.arange(50)))
    ]
    assert fitted[0].equals(fitted[1])


def test_users_known_only_by_trust_are_tested_under_a_model_that_ignores_it():
    train = graph_of([("a", "x")], trust=pd.DataFrame({"truster": ["b"], "trustee": ["a"]}))
    result = graphrec.evaluate(graphrec.fit(ItemPop(), train), graph_of([("b", "x")]))
    assert result["recall@10"] == 1 == result.counts["users_fallback"]


def test_each_printed_part_of_a_split_counts_only_its_own_edges(parts):
    for part in parts:
        assert f"edge_index=[2, {len(rows_of(part))}]" in str(part) and "label" not in str(part)


def test_fresh_processes_agree_whatever_their_hash_seed_and_need_no_extension(tmp_path):
    code = """
import sys
sys.modules.update(dict.fromkeys(["pyg_lib", "torch_scatter", "torch_sparse", "torch_cluster"]))
import graphrec, numpy
from graphrec.models import ARMF, KGCMC, MAGN
graph = graphrec.datasets.generate(100, 80, 2000).graph()
for model in ARMF(factors=numpy.int64(3)), KGCMC(temperature=numpy.float32(0.25)), MAGN():
    graphrec.fit(model, graph, epochs=2).save("model")
    print(graphrec.load("model").recommend().to_csv())
"""
    one, other = (
        subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=os.environ | seed)
        for seed in ({"PYTHONHASHSEED": "1"}, {"PYTHONHASHSEED": "2"})
    )
    assert one == other and one.count(b"\n") > 2000


@pytest.mark.parametrize("count", [1, 2])
def test_torchs_thread_count_is_left_alone(count, parts, threads):
    threads(count)
    VDWalk()(parts[0])
    graphrec.fit("armf", parts[0], epochs=2)
    assert torch.get_num_threads() == count


def test_read_only_arrow_categorical_and_microsecond_columns(tables):
    plain = tables.interactions
    rating = plain.rating.to_numpy(np.float32)
    rating.flags.writeable = False
    typed = {"user": "string[pyarrow]", "item": "category", "time": "datetime64[us]"}
    graphs = map(graphrec.build_graph, (plain, plain.astype(typed).assign(rating=rating)))
    pd.testing.assert_frame_equal(*(graphrec.fit("armf", g, epochs=2).recommend() for g in graphs))


def test_importing_and_calling_leave_the_program_as_it_was(tmp_path):
    code = """
import os, random, numpy, threadpoolctl, torch, torch_geometric
def state():
    pools = {x["filepath"]: x["num_threads"] for x in threadpoolctl.threadpool_info()}
    draws = random.getstate(), numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    return pools, dict(os.environ), torch.get_num_threads(), draws
pools, *before = state()
import graphrec
graph = graphrec.datasets.generate(300, 200, 9000).graph()
for name in "ARMF", "MAGN", "IALS":
    graphrec.fit(name, graph, epochs=1).save("model")
    graphrec.load("model").recommend(), graphrec.load("model").model
pools_now, *after = state()
assert pools.items() <= pools_now.items()
assert before[0] == after[0], before[0].items() ^ after[0].items()
assert before == after
"""
    bare = {name: os.environ[name] for name in ("PATH", "HOME", "PYTHONPATH") if name in os.environ}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=bare, check=True)
