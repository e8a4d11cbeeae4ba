"""One small Bayesian least-squares problem for each row of a sparse matrix."""

import itertools
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from graphrec.ops.jit import array, kernel
from graphrec.ops.rows import Rows
from graphrec.ops.simd import SIMD_WIDTH, fill, greater, load, padded, root, store
from graphrec.ops.threads import spread

_EDGES_AT_ONCE = 128  # their gathered rows stay in the first-level cache
_ELEMENTS_AT_ONCE = 1 << 24


class Solution(NamedTuple):
    mean: Tensor  # [rows, width]
    draw: Tensor  # [rows, width]
    error: Tensor  # [rows]: the draw's squared residuals, summed with the columns' weights


def solve_rows(
    rows: Rows,
    values: Tensor,
    design: Tensor,
    precision: Tensor,
    *,
    centre: Tensor | None = None,
    offset: Tensor | None = None,
    row_weight: Tensor | None = None,
    column_weight: Tensor | None = None,
    noise: Tensor | None = None,
) -> Solution:
    """For each row ``r``, the Gaussian over ``x`` whose energy is half of::

        sum over entries (r, c) of
            row_weight[r] * column_weight[c] * (value - offset[c] - design[c] @ x) ** 2
        + (x - centre[r]) @ precision @ (x - centre[r])

    Args:
        rows: The observed entries.
        values: One for each entry of ``rows``.
        design: ``[columns, width]``.
        precision: ``[width, width]``, positive definite.
        centre: The prior's mean, ``[rows, width]``. By default zero.
        offset: What to subtract from each column's values, ``[columns]``.
        row_weight: ``[rows]``. By default 1.
        column_weight: ``[columns]``. By default 1.
        noise: Standard normal ``[rows, width]``. Without it the draw is the mean.

    Returns:
        Each row's ``mean`` and a ``draw``, both ``[rows, width]``, and the draw's weighted squared
        ``error``, ``[rows]``.
    """
    count, (columns, width) = len(rows.ptr) - 1, design.shape
    centre = design.new_zeros(count, width) if centre is None else centre
    noise = design.new_zeros(count, width) if noise is None else noise
    offset = design.new_zeros(columns) if offset is None else offset
    row_weight = design.new_ones(count) if row_weight is None else row_weight
    column_weight = design.new_ones(columns) if column_weight is None else column_weight
    # With the target as a last column of the design, one Gram matrix holds all that is needed.
    scale = column_weight.sqrt()
    table = design.new_zeros(columns, padded(width + 1))
    table[:, :width], table[:, width] = design * scale[:, None], -offset * scale
    problem = (values, table, scale, row_weight, precision, centre @ precision, noise)
    if not design.is_cpu or design.dtype != torch.float32:
        return _solve_in_batches(rows, *problem)
    solution = Solution(torch.empty(count, width), torch.empty(count, width), torch.empty(count))
    arrays = [array(part) for part in (*rows, *problem, *solution)]
    work = array(rows.ptr) + 20 * np.arange(count + 1)
    spread(lambda start, stop: _solve(*arrays, start, stop), work, cost=width)
    return solution


def _solve_in_batches(
    rows: Rows,
    values: Tensor,
    table: Tensor,
    scale: Tensor,
    row_weight: Tensor,
    precision: Tensor,
    rhs: Tensor,
    noise: Tensor,
) -> Solution:
    """The same in plain torch, for other devices and types."""
    width, owners, solutions = len(precision), rows.owners(), []
    step = max(1, _ELEMENTS_AT_ONCE // (width + 1) ** 2)
    cuts = [0, *rows.ptr[step:-1:step].tolist(), len(values)]
    for first, (low, high) in zip(itertools.count(0, step), itertools.pairwise(cuts)):
        own = slice(first, last := min(first + step, len(rhs)))
        gram = table.new_zeros(last - first, width + 1, width + 1)
        for start in range(low, high, step):
            part = slice(start, min(start + step, high))
            lines = table[rows.columns[part], : width + 1]
            lines[:, width] += values[part] * scale[rows.columns[part]]
            squares = lines[:, :, None] * lines[:, None]
            gram.index_put_((owners[part] - first,), squares, accumulate=True)
        weighted = gram * row_weight[own, None, None]
        lower = torch.linalg.cholesky_ex(weighted[:, :width, :width] + precision).L
        moments = (weighted[:, :width, width] + rhs[own])[..., None]
        half = torch.linalg.solve_triangular(lower, moments, upper=False)
        both = torch.cat([half, half + noise[own, :, None]], 2)
        mean, draw = torch.linalg.solve_triangular(lower.mT, both, upper=True).unbind(2)
        residual = torch.cat([draw, -torch.ones_like(draw[:, :1])], 1)[..., None]
        solutions.append((mean, draw, (residual.mT @ gram @ residual).flatten()))
    return Solution(*map(torch.cat, zip(*solutions, strict=True)))


@kernel
def _solve(
    ptr: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    table: np.ndarray,
    scale: np.ndarray,
    row_weight: np.ndarray,
    precision: np.ndarray,
    rhs: np.ndarray,
    noise: np.ndarray,
    means: np.ndarray,
    draws: np.ndarray,
    errors: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Sixteen rows are factorised at once, one in each SIMD element."""
    width, stride = len(precision), table.shape[1]
    lines = np.zeros((_EDGES_AT_ONCE, stride), np.float32)
    gram = np.zeros((stride, stride), np.float32)
    grams = np.zeros((width + 1, width + 1, SIMD_WIDTH), np.float32)
    lower = np.zeros((width + 1, width + 1, SIMD_WIDTH), np.float32)
    mean = np.zeros((width + 1, SIMD_WIDTH), np.float32)
    draw = np.zeros((width + 1, SIMD_WIDTH), np.float32)
    weight = np.zeros(SIMD_WIDTH, np.float32)
    for first in range(start, stop, SIMD_WIDTH):
        used = min(SIMD_WIDTH, stop - first)
        for slot in range(used):
            row = first + slot
            _gram(columns, values, table, scale, ptr[row], ptr[row + 1], width, lines, gram)
            weight[slot] = row_weight[row]
            for i in range(width + 1):
                for j in range(i + 1):
                    grams[i, j, slot] = gram[i, j]
            for j in range(width):
                mean[j, slot], draw[j, slot] = rhs[row, j], noise[row, j]
        _factorise(grams, weight, precision, mean, lower)
        for j in range(width):
            store(mean, (j, 0), load(lower, (width, j, 0)))
            store(draw, (j, 0), load(lower, (width, j, 0)) + load(draw, (j, 0)))
        _substitute_back(lower, mean)
        _substitute_back(lower, draw)
        store(draw, (width, 0), fill(-1))
        error = fill(0)
        for i in range(width + 1):
            partial = fill(0.5) * load(grams, (i, i, 0)) * load(draw, (i, 0))
            for j in range(i):
                partial += load(grams, (i, j, 0)) * load(draw, (j, 0))
            error += fill(2) * partial * load(draw, (i, 0))
        store(mean, (width, 0), error)
        for slot in range(used):
            errors[first + slot] = max(mean[width, slot], np.float32(0))
            for j in range(width):
                means[first + slot, j], draws[first + slot, j] = mean[j, slot], draw[j, slot]


@kernel
def _gram(
    columns: np.ndarray,
    values: np.ndarray,
    table: np.ndarray,
    scale: np.ndarray,
    start: int,
    stop: int,
    width: int,
    lines: np.ndarray,
    gram: np.ndarray,
) -> None:
    """The lower triangle of one row's summed outer products."""
    for i in range(width + 1):
        for j in range(0, i + 1, SIMD_WIDTH):
            store(gram, (i, j), fill(0))
    for first in range(start, stop, _EDGES_AT_ONCE):
        count = min(_EDGES_AT_ONCE, stop - first)
        for at in range(count):
            column = columns[first + at]
            for j in range(0, table.shape[1], SIMD_WIDTH):
                store(lines, (at, j), load(table, (column, j)))
            lines[at, width] = table[column, width] + values[first + at] * scale[column]
        for i in range(0, width + 1, 4):
            for j in range(0, i + 1, SIMD_WIDTH):
                a = b = c = d = fill(0)
                for at in range(count):
                    line = load(lines, (at, j))
                    a += fill(lines[at, i]) * line
                    b += fill(lines[at, i + 1]) * line
                    c += fill(lines[at, i + 2]) * line
                    d += fill(lines[at, i + 3]) * line
                store(gram, (i, j), load(gram, (i, j)) + a)
                store(gram, (i + 1, j), load(gram, (i + 1, j)) + b)
                store(gram, (i + 2, j), load(gram, (i + 2, j)) + c)
                store(gram, (i + 3, j), load(gram, (i + 3, j)) + d)


@kernel
def _factorise(
    grams: np.ndarray,
    weight: np.ndarray,
    precision: np.ndarray,
    rhs: np.ndarray,
    lower: np.ndarray,
) -> None:
    """Cholesky, with reciprocals on the diagonal. The last row is the forward substitution."""
    width = len(precision)
    for j in range(width):
        for i in range(j, width + 1):
            prior = fill(precision[i, j]) if i < width else load(rhs, (j, 0))
            whole = value = load(weight, (0,)) * load(grams, (i, j, 0)) + prior
            for k in range(j):
                value -= load(lower, (i, k, 0)) * load(lower, (j, k, 0))
            if i == j:  # rounding must not take a pivot below zero
                store(lower, (j, j, 0), fill(1) / root(greater(value, whole * fill(1e-6))))
            else:
                store(lower, (i, j, 0), value * load(lower, (j, j, 0)))


@kernel
def _substitute_back(lower: np.ndarray, x: np.ndarray) -> None:
    width = len(lower) - 1
    for i in range(width - 1, -1, -1):
        value = load(x, (i, 0))
        for k in range(i + 1, width):
            value -= load(lower, (k, i, 0)) * load(x, (k, 0))
        store(x, (i, 0), value * load(lower, (i, i, 0)))
