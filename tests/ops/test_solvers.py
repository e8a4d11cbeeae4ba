import pytest
import torch

from graphrec.ops import Adjacency, refine_rows, solve_rows
from tests.helpers import random_edges


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("width", [1, 11, 15, 16, 40])
def test_least_squares_against_dense_algebra(width, dtype):
    rows = Adjacency(random_edges(30, 37, 300, hub=300), (30, 37)).rows
    values, design, offset = torch.randn(600), torch.randn(30, width), torch.randn(30)
    centre, noise = torch.randn(2, 37, width)
    row_weight, column_weight = torch.rand(37) + 0.5, torch.rand(30) + 0.5
    precision = torch.eye(width) + 0.2
    options = {"centre": centre, "offset": offset, "noise": noise}
    options |= {"row_weight": row_weight, "column_weight": column_weight}
    typed = {name: value.to(dtype) for name, value in options.items()}
    found = solve_rows(rows, values.to(dtype), design.to(dtype), precision.to(dtype), **typed)
    for row in range(37):
        entries = rows.owners() == row
        columns = rows.columns[entries]
        a, b, w = design[columns], values[entries] - offset[columns], column_weight[columns]
        system = row_weight[row] * a.T * w @ a + precision
        mean = torch.linalg.solve(system, row_weight[row] * a.T * w @ b + precision @ centre[row])
        draw = mean + torch.linalg.solve(torch.linalg.cholesky(system).T, noise[row])
        for ours, truth in zip(found, (mean, draw, w @ (a @ draw - b) ** 2), strict=True):
            torch.testing.assert_close(ours[row].float(), truth, atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("width", [3, 70])
def test_conjugate_gradients_reach_the_exact_solution(width, dtype):
    edges = Adjacency(random_edges(90, 9, 60, hub=150), (90, 9))
    design, start = torch.randn(90, width, dtype=dtype), torch.randn(9, width, dtype=dtype)
    curvature, rhs = torch.rand(2, 210, dtype=dtype)
    scale, ridge = torch.rand(2, 9, dtype=dtype) + 0.1
    gram, before = design.T @ design / 90, start.clone()
    system = {
        "curvature": curvature,
        "rhs": rhs,
        "gram": gram,
        "gram_scale": scale,
        "ridge": ridge,
    }
    found = refine_rows(edges, start, design, **system, steps=150)
    assert torch.equal(start, before)
    for row in range(9):
        entries = edges.rows.owners() == row
        a = design[edges.rows.columns[entries]]
        left = a.T * curvature[entries] @ a + scale[row] * gram + ridge[row] * torch.eye(width)
        expected = torch.linalg.solve(left, rhs[entries] @ a)
        torch.testing.assert_close(found[row], expected, atol=1e-3, rtol=1e-3)
