import numpy as np
import pandas as pd
import pytest

import graphrec
from graphrec import InputError
from graphrec.data.splits import cut_between
from tests.helpers import graph_of, rows_of

ROWS = [(user, item) for user in "ab" for item in "zxyw"]


@pytest.mark.parametrize("time", [(), (1_700_000_000,)], ids=["no times", "one time"])
@pytest.mark.parametrize("seed", range(3))
def test_a_split_keeps_the_order_of_the_rows(time, seed):
    graph = graph_of([row + time for row in ROWS], "user item" + " time" * len(time), ordered=True)
    parts = graphrec.split(graph, by="last" if time else None, seed=seed)
    assert [[row[1] for row in rows_of(part)] for part in parts] == [[*"zxzx"], [*"yy"], [*"ww"]]


def test_otherwise_the_seed_breaks_ties():
    graph = graph_of([(*row, 1_700_000_000) for row in ROWS], "user item time")
    tests = (graphrec.split(graph, by="last", seed=seed)[2] for seed in range(20))
    assert {rows_of(test)[0][1] for test in tests} == set("zxyw")


def test_a_repeat_counts_where_it_came_last():
    graph = graph_of([*ROWS, ("a", "z")], ordered=True)
    assert rows_of(graphrec.split(graph)[2]) == [("a", "z"), ("b", "w"), ("a", "z")]


def test_times_that_contradict_the_rows_are_refused():
    rows = [("a", "x", 1_700_000_005), ("b", "x", 1_700_000_001), ("b", "y", 1_700_000_002)]
    assert graph_of(rows, "user item time", ordered=True).num_edges == 3
    with pytest.raises(InputError, match="user 'a' go back in time"):
        graph_of([*rows, ("a", "y", 1_700_000_004)], "user item time", ordered=True)


@pytest.mark.parametrize("by", ["time", "last", "random", "user"])
def test_the_kind_of_a_split_is_recognised(by, tables):
    train, valid, _ = graphrec.split(tables.graph(), by=by)
    assert cut_between(train, valid) == by.replace("user", "random")


def test_and_without_times(tables):
    rows = tables.interactions[["user", "item"]]
    graph = graphrec.build_graph(rows, ordered=True)
    for by in "last", "random":
        assert cut_between(*graphrec.split(graph, by=by)[:2]) == by
    assert cut_between(graph, graphrec.build_graph(rows[:50], ordered=True)) == "last"
    assert cut_between(*graphrec.split(graphrec.build_graph(rows))[:2]) == "random"


@pytest.mark.parametrize("name", ["PathRanker", "GRU4Rec"])
def test_sequence_models_learn_from_the_order_of_the_rows(name):
    """Everyone walks along one ring of items, whose ids say nothing of it."""
    rng = np.random.default_rng(0)
    ring = rng.permutation(60)
    walks = ring[(rng.integers(60, size=(300, 1)) + np.arange(8)) % 60]
    rows = pd.DataFrame({"user": np.arange(300).repeat(8), "item": walks.ravel()})
    train, valid, test = graphrec.split(graphrec.build_graph(rows, ordered=True))
    assert graphrec.evaluate(graphrec.fit(name, train, valid=valid), test, k=1)["hr@1"] > 0.9
