"""The row-wise systems of alternating least squares, solved a few steps at a time."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from graphrec.ops.adjacency import Adjacency
from graphrec.ops.aggregate import edge_dot, neighbour_sum
from graphrec.ops.jit import array, constant, inlined, kernel
from graphrec.ops.simd import SIMD_WIDTH, fill, load, store, total
from graphrec.ops.threads import spread

_BLOCK = 4 * SIMD_WIDTH
_SOLVED = 1e-12  # a squared residual


def refine_rows(
    adjacency: Adjacency,
    start: Tensor,
    design: Tensor,
    *,
    curvature: Tensor,
    rhs: Tensor,
    gram: Tensor,
    gram_scale: Tensor,
    ridge: Tensor,
    steps: int = 3,
) -> Tensor:
    """Take conjugate-gradient ``steps`` from ``start`` towards each target's solution of::

        (gram_scale * gram + ridge * I + sum of curvature * d d^T) x = sum of rhs * d

    The sums run over the target's edges, with ``d`` the source's row of ``design``. The cost is
    linear in the width, apart from ``gram``.

    Takacs, Pilaszy and Tikk, 2011, "Applications of the Conjugate Gradient Method for Implicit
    Feedback Collaborative Filtering".

    Args:
        adjacency: The observed pairs. Each target has a system of its own.
        start: The warm start, ``[targets, width]``.
        design: The sources' fixed factors, ``[sources, width]``.
        curvature: A number for each entry of ``adjacency.rows``, in the matrix.
        rhs: The same for the right-hand side.
        gram: The part of the matrix that all targets share, ``[width, width]``.
        gram_scale: Its weight for each target, ``[targets]``.
        ridge: Each target's regularisation, ``[targets]``.
        steps: The most steps to take.

    Returns:
        ``[targets, width]``.
    """
    if not design.is_cpu or design.dtype != torch.float32:
        edges = adjacency.by_target.with_weight(None)
        return _refine_together(
            edges, start, design, curvature, rhs, gram, gram_scale, ridge, steps
        )
    width = design.shape[1]
    spare = -width % _BLOCK
    x, design = pad(start, (0, spare)), pad(design, (0, spare))
    given = (
        *adjacency.rows,
        x,
        design,
        curvature,
        rhs,
        pad(gram, (0, spare, 0, spare)),
        gram_scale,
        ridge,
    )
    arrays, blocks = [array(part) for part in given], constant(x.shape[1] // _BLOCK)
    work = arrays[0] + width // 2 * np.arange(len(x) + 1)
    spread(lambda low, high: _refine(*arrays, steps, blocks, low, high), work, cost=width / 4)
    return x[:, :width]


def _refine_together(
    edges: Adjacency,
    x: Tensor,
    design: Tensor,
    curvature: Tensor,
    rhs: Tensor,
    gram: Tensor,
    gram_scale: Tensor,
    ridge: Tensor,
    steps: int,
) -> Tensor:
    """The same over whole tensors, for other devices and types."""

    def apply(vectors: Tensor) -> Tensor:
        sparse = neighbour_sum(edges, design, curvature * edge_dot(edges, design, vectors))
        return sparse + gram_scale[:, None] * (vectors @ gram) + ridge[:, None] * vectors

    direction = residual = neighbour_sum(edges, design, rhs) - apply(x)
    for _ in range(steps):
        image, before = apply(direction), residual.square().sum(1, keepdim=True)
        step = (before / (direction * image).sum(1, keepdim=True)).where(before > _SOLVED, 0)
        x, residual = x + step * direction, residual - step * image
        beta = (residual.square().sum(1, keepdim=True) / before).where(before > _SOLVED, 0)
        direction = residual + beta * direction
    return x


@inlined
def _dot(left: np.ndarray, i: int, right: np.ndarray, k: int, width: int) -> np.float32:
    product = fill(0)
    for j in range(0, width, SIMD_WIDTH):
        product += load(left, (i, j)) * load(right, (k, j))
    return total(product)


@inlined
def _add_rows(
    out: np.ndarray, rows: np.ndarray, which: np.ndarray, scales: np.ndarray, count: int, width: int
) -> None:
    """``out[0] += sum of scales[n] * rows[which[n]]``, with the sum held in registers."""
    for j in range(0, width, _BLOCK):
        a = b = c = d = fill(0)
        for n in range(count):
            row, scale = which[n], fill(scales[n])
            a += scale * load(rows, (row, j))
            b += scale * load(rows, (row, j + SIMD_WIDTH))
            c += scale * load(rows, (row, j + 2 * SIMD_WIDTH))
            d += scale * load(rows, (row, j + 3 * SIMD_WIDTH))
        store(out, (0, j), load(out, (0, j)) + a)
        store(out, (0, j + SIMD_WIDTH), load(out, (0, j + SIMD_WIDTH)) + b)
        store(out, (0, j + 2 * SIMD_WIDTH), load(out, (0, j + 2 * SIMD_WIDTH)) + c)
        store(out, (0, j + 3 * SIMD_WIDTH), load(out, (0, j + 3 * SIMD_WIDTH)) + d)


@kernel
def _refine(
    ptr: np.ndarray,
    columns: np.ndarray,
    x: np.ndarray,
    design: np.ndarray,
    curvature: np.ndarray,
    rhs: np.ndarray,
    gram: np.ndarray,
    gram_scale: np.ndarray,
    ridge: np.ndarray,
    steps: int,
    blocks: tuple[int, ...],
    low: int,
    high: int,
) -> None:
    width = len(blocks) * _BLOCK
    IMAGE, DIRECTION, RESIDUAL = 0, 1, 2
    work, scales = np.zeros((3, width), np.float32), np.zeros(width, np.float32)
    every, chosen = np.arange(width), np.zeros(_BLOCK, np.int64)
    for row in range(low, high):
        for j in range(0, width, SIMD_WIDTH):
            store(work, (DIRECTION, j), load(x, (row, j)))
        before = np.float32(0)
        # The first round multiplies the start itself, to find the residual.
        for turn in range(steps + 1):
            for j in range(0, width, SIMD_WIDTH):
                store(work, (IMAGE, j), fill(ridge[row]) * load(work, (DIRECTION, j)))
                store(scales, (j,), fill(gram_scale[row]) * load(work, (DIRECTION, j)))
            _add_rows(work, gram, every, scales, width, width)
            for first in range(ptr[row], ptr[row + 1], _BLOCK):
                count = min(_BLOCK, ptr[row + 1] - first)
                for n in range(count):
                    entry = np.uint64(first + n)
                    chosen[n] = columns[entry]
                    scales[n] = curvature[entry] * _dot(design, chosen[n], work, DIRECTION, width)
                    if turn == 0:
                        scales[n] -= rhs[entry]
                _add_rows(work, design, chosen, scales, count, width)
            step = before / _dot(work, DIRECTION, work, IMAGE, width)
            for j in range(0, width, SIMD_WIDTH):
                if turn == 0:
                    store(work, (RESIDUAL, j), fill(0) - load(work, (IMAGE, j)))
                else:
                    change = fill(step) * load(work, (IMAGE, j))
                    store(work, (RESIDUAL, j), load(work, (RESIDUAL, j)) - change)
                    store(x, (row, j), load(x, (row, j)) + fill(step) * load(work, (DIRECTION, j)))
            after = _dot(work, RESIDUAL, work, RESIDUAL, width)
            if after <= _SOLVED:
                break
            beta = fill(after / before if turn else np.float32(0))
            for j in range(0, width, SIMD_WIDTH):
                direction = load(work, (RESIDUAL, j)) + beta * load(work, (DIRECTION, j))
                store(work, (DIRECTION, j), direction)
            before = after
