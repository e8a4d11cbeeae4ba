import copy

import pytest
import torch

from graphrec import InputError
from graphrec.ops import Adjacency, Rows, adjacency, neighbour_sum
from tests.helpers import random_edges


def test_dropping_edges_equals_building_anew_and_sorts_nothing(monkeypatch):
    edges, weight, keep = random_edges(20, 15, 200), torch.rand(200), torch.rand(200) < 0.6
    whole, anew = (
        Adjacency(edges, (20, 15), weight),
        Adjacency(edges[:, keep], (20, 15), weight[keep]),
    )
    assert all(len(each.order) for each in (whole, whole.flipped, anew, anew.flipped))
    monkeypatch.setattr(adjacency, "_sorted", None)
    for ours, theirs in (whole.select(keep), anew), (whole.select(keep).flipped, anew.flipped):
        for name in "edge_index", "rows", "order", "row_weight", "degree":
            torch.testing.assert_close(getattr(ours, name), getattr(theirs, name))


def test_later_changes_to_the_input_do_not_reach_it():
    edges = torch.tensor([[0, 1], [1, 1]])
    built = Adjacency(edges, 2)
    edges += 1000
    assert neighbour_sum(copy.deepcopy(built), torch.tensor([[1.0], [2.0]])).tolist() == [[0], [3]]
    with pytest.raises(AttributeError):
        built.size = (5, 5)


@pytest.mark.parametrize("edges", [[[0], [2]], [[-1], [0]], [[0.0], [1.0]], [0, 1]])
def test_bad_edges_are_refused(edges):
    with pytest.raises(InputError):
        Adjacency(torch.tensor(edges), 2)


def test_padding_is_never_taken_for_the_previous_rows_last_column():
    rows = Rows.from_pairs(torch.tensor([0, 0, 1, 0]), torch.tensor([4, 1, 0, 4]), 3)
    assert rows.columns.tolist() == [1, 4, 0]
    asked = torch.tensor([[4, 5], [-1, 0], [0, 1]])
    assert rows.holds(torch.arange(3)[:, None], asked).tolist() == [[1, 0], [0, 1], [0, 0]]
