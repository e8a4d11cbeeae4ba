"""float32 on the CPU: numba, or ``embedding_bag`` where that is quicker."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from graphrec.ops.adjacency import Adjacency
from graphrec.ops.jit import array, constant, kernel
from graphrec.ops.rows import Rows
from graphrec.ops.simd import (
    SIMD_WIDTH,
    exp,
    fill,
    greater,
    load,
    load_some,
    padded,
    prefetch,
    store,
    store_some,
    total,
)
from graphrec.ops.threads import spread

_AHEAD = 8  # entries, which is about how long memory takes to answer
_LARGE = 1 << 18  # numbers in a result


def gather(adjacency: Adjacency, x: Tensor, weight: Tensor | None) -> Tensor:
    _, heads, width = x.shape
    if weight is None:
        return _times(adjacency.rows, x.flatten(1), adjacency.row_weight).view(-1, heads, width)
    if heads == 1 and width > 4 * SIMD_WIDTH:  # the kernel would need several passes
        in_rows = weight.flatten().index_select(0, adjacency.order)
        return _times(adjacency.rows, x.flatten(1), in_rows).view(-1, 1, width)
    # Each vector's first column, head and length, in groups of four.
    vectors = [
        (h * width + j, h, width - j) for h in range(heads) for j in range(0, width, SIMD_WIDTH)
    ]
    groups = np.array(vectors + [(0, 0, 0)] * (-len(vectors) % 4)).reshape(-1, 4, 3)
    out = _empty(adjacency.size[1], heads, width)
    _over_rows(
        _gather, adjacency, array(x.flatten(1)), array(weight), groups, array(out.flatten(1))
    )
    return out


def dot(adjacency: Adjacency, source: Tensor, target: Tensor) -> Tensor:
    _, heads, width = source.shape
    out, shape = _empty(len(adjacency), heads), constant(padded(width) // SIMD_WIDTH)
    _over_rows(_dot, adjacency, array(source), array(target), array(out), shape)
    return out


def add(adjacency: Adjacency, source: Tensor, target: Tensor) -> Tensor:
    out = _empty(len(adjacency), source.shape[1])
    _over_rows(_add, adjacency, array(source), array(target), array(out))
    return out


def softmax(adjacency: Adjacency, logits: Tensor) -> Tensor:
    out = _empty(*logits.shape)
    _over_rows(_softmax, adjacency, array(logits), array(out))
    return out


def softmax_gradient(adjacency: Adjacency, shares: Tensor, grad: Tensor) -> Tensor:
    out = _empty(*shares.shape)
    _over_rows(_softmax_gradient, adjacency, array(shares), array(grad), array(out))
    return out


def _times(rows: Rows, x: Tensor, weight: Tensor | None) -> Tensor:
    """``rows.times``. Without huge pages, a LightGCN step on Gowalla takes 1.5 times as long."""
    shape = len(rows.ptr) - 1, x.shape[1]
    if weight is None or shape[1] % (4 * SIMD_WIDTH) or math.prod(shape) < _LARGE:
        return rows.times(x, weight)
    out = _empty(*shape)
    arrays = [array(each) for each in (*rows, weight.float(), x, out)]
    spread(partial(_sparse_product, *arrays), arrays[0], cost=8)
    return out


def _empty(*shape: int) -> Tensor:
    """Room for a kernel's float32 result, aligned to a cache line.

    NumPy asks the system for huge pages and torch does not. Touching small ones for the first time
    can cost more than the kernel.
    """
    room = np.empty(math.prod(shape) + 16, np.float32)
    return torch.from_numpy(room[-room.ctypes.data % 64 // 4 :][: len(room) - 16].reshape(shape))


def _over_rows(function: Callable[..., None], adjacency: Adjacency, *arrays: object) -> None:
    ptr, columns, order = map(array, (*adjacency.rows, adjacency.order))
    spread(lambda start, stop: function(ptr, columns, order, *arrays, start, stop), ptr, cost=8)


@kernel
def _sparse_product(
    ptr: np.ndarray,
    columns: np.ndarray,
    weight: np.ndarray,
    x: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Whole vectors and weights in the rows' order, so half the time of :func:`_gather`."""
    last = np.uint64(len(columns) - 1)
    for row in range(start, stop):
        for j0 in range(0, x.shape[1], 4 * SIMD_WIDTH):
            j1, j2, j3 = j0 + SIMD_WIDTH, j0 + 2 * SIMD_WIDTH, j0 + 3 * SIMD_WIDTH
            a = b = c = d = fill(0)
            for entry in range(np.uint64(ptr[row]), np.uint64(ptr[row + 1])):
                source, share = columns[entry], fill(weight[entry])
                for j in j0, j1, j2, j3:
                    prefetch(x, (columns[min(entry + np.uint64(_AHEAD), last)], j))
                a += share * load(x, (source, j0))
                b += share * load(x, (source, j1))
                c += share * load(x, (source, j2))
                d += share * load(x, (source, j3))
            store(out, (row, j0), a)
            store(out, (row, j1), b)
            store(out, (row, j2), c)
            store(out, (row, j3), d)


@kernel
def _gather(
    ptr: np.ndarray,
    columns: np.ndarray,
    order: np.ndarray,
    x: np.ndarray,
    weight: np.ndarray,
    groups: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    last = np.uint64(len(columns) - 1)
    for group in groups:
        (j0, h0, n0), (j1, h1, n1) = group[0], group[1]
        (j2, h2, n2), (j3, h3, n3) = group[2], group[3]
        for row in range(start, stop):
            a = b = c = d = fill(0)
            for entry in range(np.uint64(ptr[row]), np.uint64(ptr[row + 1])):
                source, edge = columns[entry], np.uint64(order[entry])
                soon = min(entry + np.uint64(_AHEAD), last)
                prefetch(weight, (order[soon], 0))
                for j in j0, j1, j2, j3:
                    prefetch(x, (columns[soon], j))
                a += fill(weight[edge, h0]) * load_some(x, (source, j0), n0)
                b += fill(weight[edge, h1]) * load_some(x, (source, j1), n1)
                c += fill(weight[edge, h2]) * load_some(x, (source, j2), n2)
                d += fill(weight[edge, h3]) * load_some(x, (source, j3), n3)
            store_some(out, (row, j0), n0, a)
            store_some(out, (row, j1), n1, b)
            store_some(out, (row, j2), n2, c)
            store_some(out, (row, j3), n3, d)


@kernel
def _dot(
    ptr: np.ndarray,
    columns: np.ndarray,
    order: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    out: np.ndarray,
    registers: tuple[int, ...],
    start: int,
    stop: int,
) -> None:
    _, heads, width = source.shape
    last = np.uint64(len(columns) - 1)
    for row in range(start, stop):
        for entry in range(np.uint64(ptr[row]), np.uint64(ptr[row + 1])):
            column, edge = columns[entry], np.uint64(order[entry])
            soon = columns[min(entry + np.uint64(_AHEAD), last)]
            for head in range(heads):
                product = fill(0)
                for j in range(0, len(registers) * SIMD_WIDTH, SIMD_WIDTH):
                    prefetch(source, (soon, head, j))
                    own = load_some(target, (row, head, j), width - j)
                    product += own * load_some(source, (column, head, j), width - j)
                out[edge, head] = total(product)


@kernel
def _add(
    ptr: np.ndarray,
    columns: np.ndarray,
    order: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    width = source.shape[1]
    for row in range(start, stop):
        for j in range(0, width, SIMD_WIDTH):
            own = load_some(target, (row, j), width - j)
            for entry in range(np.uint64(ptr[row]), np.uint64(ptr[row + 1])):
                both = own + load_some(source, (columns[entry], j), width - j)
                store_some(out, (order[entry], j), width - j, both)


@kernel
def _softmax(
    ptr: np.ndarray,
    columns: np.ndarray,
    order: np.ndarray,
    logits: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """A head in each SIMD element."""
    for head in range(0, logits.shape[1], SIMD_WIDTH):
        heads = logits.shape[1] - head
        for row in range(start, stop):
            entries = range(np.uint64(ptr[row]), np.uint64(ptr[row + 1]))
            highest, summed = fill(-3e38), fill(0)
            for entry in entries:
                highest = greater(highest, load_some(logits, (order[entry], head), heads))
            for entry in entries:
                summed += exp(load_some(logits, (order[entry], head), heads) - highest)
            scale = fill(1) / greater(fill(1), summed)
            for entry in entries:  # computing again is quicker than reading back a masked store
                share = exp(load_some(logits, (order[entry], head), heads) - highest)
                store_some(out, (order[entry], head), heads, share * scale)


@kernel
def _softmax_gradient(
    ptr: np.ndarray,
    columns: np.ndarray,
    order: np.ndarray,
    shares: np.ndarray,
    grad: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    for head in range(0, shares.shape[1], SIMD_WIDTH):
        heads = shares.shape[1] - head
        for row in range(start, stop):
            entries = range(np.uint64(ptr[row]), np.uint64(ptr[row + 1]))
            expected = fill(0)
            for entry in entries:
                at = (order[entry], head)
                expected += load_some(shares, at, heads) * load_some(grad, at, heads)
            for entry in entries:
                at = (order[entry], head)
                change = load_some(shares, at, heads) * (load_some(grad, at, heads) - expected)
                store_some(out, at, heads, change)
