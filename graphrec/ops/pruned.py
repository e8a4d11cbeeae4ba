"""Sparse products of which each row keeps only its highest values, so the whole never exists."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array, eye_array

from graphrec.ops.csr import Csr
from graphrec.ops.jit import helper, inlined, kernel
from graphrec.ops.selection import keep_highest
from graphrec.ops.threads import spread

type _Parts = tuple[np.ndarray, np.ndarray, np.ndarray]  # lengths, columns and values


def pruned_product(
    left: csr_array, right: csr_array, keep: int, diagonal: bool = True
) -> csr_array:
    """The ``keep`` highest values in each row of ``left @ right``. All entries are positive."""
    rows = Csr(left.indptr, left.indices)
    work = np.concatenate([[0], np.diff(right.indptr)[rows.columns].cumsum()])[rows.ptr]
    given = *_arrays(left), *_arrays(right), right.shape[1], keep, diagonal
    return _joined(lambda start, stop: _multiply(*given, start, stop), work, right.shape[1])


def strongest(matrix: csr_array, keep: int) -> csr_array:
    """The ``keep`` highest values in each row."""
    return pruned_product(eye_array(matrix.shape[0], dtype=np.float32, format="csr"), matrix, keep)


def successors(sequences: Csr, weights: np.ndarray, scale: np.ndarray, keep: int) -> csr_array:
    """For each node, the ``keep`` that most follow it within the rows of ``sequences``.

    Coming ``d`` places later counts ``weights[d - 1]``, times the later node's ``scale``.
    """
    nodes, stops = sequences.columns.astype(np.uint32), sequences.ptr[1:][sequences.owners()]
    ptr, places = Csr.from_pairs(sequences.columns, np.arange(len(nodes)), len(scale))
    given = ptr, places, stops, nodes, weights.astype(np.float32), scale.astype(np.float32), keep
    return _joined(lambda start, stop: _follow(*given, start, stop), ptr * len(weights), len(scale))


def _arrays(matrix: csr_array) -> _Parts:
    """Unsigned indices spare a kernel the check for negative ones."""
    values = matrix.data.astype(np.float32, copy=False)
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), values


def _joined(task: Callable[[int, int], _Parts], work: np.ndarray, width: int) -> csr_array:
    lengths, columns, values = map(np.concatenate, zip(*spread(task, work, cost=2), strict=True))
    ptr = np.concatenate([[0], lengths.cumsum()])
    return csr_array((values, columns.view(np.int32), ptr), (len(lengths), width))


@inlined
def _empty(rows: int, width: int, keep: int) -> tuple[_Parts, _Parts]:
    """The result, and a dense accumulator with a list of the nodes that it has reached."""
    room = rows * min(keep, width)
    out = np.empty(rows, np.int64), np.empty(room, np.uint32), np.empty(room, np.float32)
    reached = np.empty(width + 1, np.uint32)
    return out, (np.zeros(width, np.float32), reached, np.empty(width, np.float32))


@helper
def _emit(accumulator: _Parts, count: int, keep: int, out: _Parts, row: int, written: int) -> int:
    """Move the accumulator's highest sums to the result, and clear it."""
    (sums, reached, found), (lengths, columns, values) = accumulator, out
    for at in range(count):
        found[at], sums[reached[at]] = sums[reached[at]], 0
    lengths[row] = keep_highest(reached, found[:count], keep)
    for at in range(lengths[row]):
        columns[written + at], values[written + at] = reached[at], found[at]
    return written + lengths[row]


@kernel
def _multiply(
    ptr: np.ndarray,
    middles: np.ndarray,
    weights: np.ndarray,
    right_ptr: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    width: int,
    keep: int,
    diagonal: bool,
    start: int,
    stop: int,
) -> _Parts:
    (out, accumulator), written = _empty(stop - start, width, keep), 0
    sums, reached, _ = accumulator
    for row in range(start, stop):
        count = np.uint64(0)
        for entry in range(ptr[row], ptr[row + 1]):
            middle, weight = middles[entry], weights[entry]
            for at in range(np.uint64(right_ptr[middle]), np.uint64(right_ptr[middle + 1])):
                column = columns[at]
                reached[count], before = column, sums[column]
                count += np.uint64(before == 0)
                sums[column] = before + weight * values[at]
        if not diagonal:
            sums[row] = 0
        written = _emit(accumulator, np.int64(count), keep, out, row - start, written)
    return out[0], out[1][:written], out[2][:written]


@kernel
def _follow(
    ptr: np.ndarray,
    places: np.ndarray,
    stops: np.ndarray,
    nodes: np.ndarray,
    weights: np.ndarray,
    scale: np.ndarray,
    keep: int,
    start: int,
    stop: int,
) -> _Parts:
    (out, accumulator), written = _empty(stop - start, len(scale), keep), 0
    sums, reached, _ = accumulator
    for row in range(start, stop):
        count = 0
        for place in places[ptr[row] : ptr[row + 1]]:
            for gap in range(min(len(weights), stops[place] - place - 1)):
                reached[count] = node = nodes[place + 1 + gap]
                count += sums[node] == 0
                sums[node] += weights[gap] * scale[node]
        written = _emit(accumulator, count, keep, out, row - start, written)
    return out[0], out[1][:written], out[2][:written]
