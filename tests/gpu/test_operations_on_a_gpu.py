import logging

import pytest
import torch

from graphrec import ops
from graphrec.ops import Adjacency, Rows, backends, least_squares, top_k_device
from graphrec.ops.sizes import numbered_sides, totals
from graphrec.ops.sorting import numbered_as_met
from graphrec.samplers import NegativeSampler
from tests.helpers import random_edges

choose_backend = backends._for_gpu.__wrapped__
pytestmark = pytest.mark.usefixtures("gpu")


@pytest.mark.parametrize(("width", "k"), [(7, 10), (300, 4), (5000, 3), (5000, 30)])
def test_top_k_is_the_cpus_with_ties_marks_and_gaps(width, k, monkeypatch):
    monkeypatch.setattr(top_k_device, "_SCORES_AT_ONCE", 9 * width)
    scores = torch.randint(-width // 4, 3, (40, width)).float()
    scores[torch.rand(40, width) < 0.05] = torch.nan
    scores[3], scores[4, 1:], scores[5] = torch.nan, -torch.inf, 0
    marks = {  # some lie beyond the last column, as unknown items do
        name: Rows.from_pairs(*random_edges(40, width + 5, 8 * width), 40)
        for name in ("exclude", "demote")
    }
    found, expected = (ops.top_k(x, scores.shape, k, **marks) for x in (scores.cuda(), scores))
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_negatives_are_uniform_over_the_other_items():
    positives = torch.tensor([[0, 0, 0, 2, 2, 2, 2, 2, 3], [0, 2, 4, 0, 1, 2, 3, 4, 3]])
    sampler, users = NegativeSampler(positives.cuda(), (4, 5)), torch.arange(4).cuda()
    drawn = sampler(users, 4000, seed=1)
    assert drawn.is_cuda and torch.equal(drawn, sampler(users, 4000, seed=1))
    for row, others in zip(drawn.cpu(), ([1, 3], [0, 1, 2, 3, 4], [-1], [0, 1, 2, 4]), strict=True):
        items, counts = row.unique(return_counts=True)
        assert items.tolist() == others and counts.min() > 0.9 * 4000 / len(others)


def test_numbering_counting_sorting_and_masking_are_the_cpus():
    edges, keep, x = random_edges(30, 20, 50), torch.rand(50) < 0.5, torch.randn(30, 3)

    def results(edges, keep, x):
        adjacency = Adjacency.of_indices(*edges, (30, 20))
        counts = totals(edges[1], 25), totals(edges[1], 25, keep.float())
        masked = ops.neighbour_sum(adjacency.masked(keep).normalized, x)
        places = numbered_sides(*edges, (30, 20)), numbered_as_met(edges[0])
        return places, counts, adjacency.rows, adjacency.order, masked

    found = results(edges.cuda(), keep.cuda(), x.cuda())
    torch.testing.assert_close(found, results(edges, keep, x), check_device=False)


def test_least_squares_in_parts_are_the_cpus(monkeypatch):
    monkeypatch.setattr(least_squares, "_ELEMENTS_AT_ONCE", 7 * 5**2)
    rows = Adjacency(random_edges(30, 20, 100), (30, 20)).rows
    given, noise = (torch.randn(100), torch.randn(30, 4), torch.eye(4)), torch.randn(20, 4)
    there = Rows(*(x.cuda() for x in rows)), *(x.cuda() for x in given)
    found = ops.solve_rows(*there, noise=noise.cuda())
    expected = ops.solve_rows(rows, *given, noise=noise)
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3, check_device=False)


def test_without_a_c_compiler_it_takes_the_plain_path_and_says_so(monkeypatch, caplog):
    cuda = pytest.importorskip("graphrec.ops.backends.cuda")
    assert choose_backend(torch.device("cuda", 0)) is cuda

    def fail(*_):
        raise RuntimeError("Failed to find C compiler.\nPlease specify via CC")

    monkeypatch.setattr(cuda, "dot", fail)
    assert choose_backend(torch.device("cuda", 0)) is backends.plain
    ((_, level, line),) = caplog.record_tuples
    assert level == logging.WARNING and line.endswith("Failed to find C compiler.")
