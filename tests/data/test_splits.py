import pytest
import torch
from torch_geometric.transforms import RandomLinkSplit

from graphrec import InputError, fit, folds, split
from graphrec.data import RATES, TRUSTS
from graphrec.data.events import merge_repeats
from graphrec.transforms import AddReverseEdges, PseudoSimilar
from tests.helpers import graph_of, rows_of


def pairs(graph):
    return {row[:2] for row in rows_of(graph)}


@pytest.mark.parametrize("by", ["time", "random", "user", "last"])
def test_the_parts_share_out_the_events_and_keep_nothing_derived(tables, by):
    graph = tables.graph()
    parts = split(PseudoSimilar()(AddReverseEdges()(graph)), by=by)
    assert sorted(row for part in parts for row in rows_of(part)) == sorted(rows_of(graph))
    for part in parts:
        assert set(part.edge_types) == set(graph.edge_types)
        assert torch.equal(part[TRUSTS].edge_index, graph[TRUSTS].edge_index)
    if by != "time":
        assert sum(len(pairs(part)) for part in parts) == len(pairs(graph))
    if by != "last":
        assert [part[RATES].num_edges / 6000 for part in parts] == pytest.approx(
            [0.8, 0.1, 0.1], abs=0.02
        )
    if by in ("user", "last"):
        assert {user for user, _ in pairs(parts[0])} == {user for user, _ in pairs(graph)}


def test_the_default_cuts_in_time_before_repeats_are_merged():
    graph = graph_of(
        [(1, 1, 5, 10), (1, 2, 3, 20), (1, 1, 1, 30), (1, 3, 2, 30)], "user item rating time"
    )
    for options in {"sizes": (0.6, 0.4)}, {"at": 30}, {"at": "1970-01-01 00:00:25"}:
        past, future = split(graph, **options)
        assert rows_of(merge_repeats(past)) == [(1, 1, 5, 10), (1, 2, 3, 20)]
        assert rows_of(future) == [(1, 1, 1, 30), (1, 3, 2, 30)]


def test_merging_goes_by_time_and_not_by_row():
    graph = graph_of([(1, 1, 5, 30), (1, 1, 1, 10)], "user item rating time")
    assert rows_of(merge_repeats(graph)) == [(1, 1, 5, 30)]


def test_last_holds_out_each_users_latest():
    graph = graph_of(
        [(1, 1, 4), (1, 2, 1), (1, 3, 3), (1, 4, 2), (2, 1, 9), (3, 1, 1), (3, 2, 2)],
        "user item time",
    )
    _, valid, test = split(graph, by="last")
    assert (pairs(valid), pairs(test)) == ({(1, 3)}, {(1, 1), (3, 2)})


def test_folds_test_each_pair_once_and_follow_the_seed(tables):
    graph = tables.graph()
    made = folds(graph, 5, seed=1)
    assert sorted(pair for _, test in made for pair in pairs(test)) == sorted(pairs(graph))
    assert all(pairs(train) == pairs(graph) - pairs(test) for train, test in made)
    assert (
        pairs(made[0][1]) == pairs(folds(graph, seed=1)[0][1]) != pairs(folds(graph, seed=2)[0][1])
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sizes": (0.5, 0.4)}, "sum to 1"),
        ({"by": "item"}, "by must be"),
        ({}, "1 distinct time"),
        ({"at": 99}, "part 2 of 2 would be empty"),
        ({"at": 5, "by": "random"}, "cuts in time"),
        ({"by": "random"}, "too few rows"),
    ],
)
def test_impossible_splits_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        split(graph_of([(1, 1, 5), (1, 2, 5)], "user item time"), **options)


def test_random_link_split_is_refused(tables):
    graph = graph_of(tables.interactions[["user", "item"]].to_numpy())
    with pytest.raises(InputError, match="edge_label_index"):
        fit("ItemPop", RandomLinkSplit(edge_types=[RATES])(graph)[2])
