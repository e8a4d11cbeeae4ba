"""The best columns of a score matrix that is never held whole."""

from collections.abc import Callable, Sequence
from functools import cached_property
from threading import Lock

import numpy as np
import torch
from numba.cpython.unsafe.numbers import trailing_zeros
from threadpoolctl import ThreadpoolController
from torch import Tensor

from graphrec.ops.jit import array, inlined, kernel
from graphrec.ops.lanes import LANES, above, fill, load
from graphrec.ops.rows import Rows, row_holds
from graphrec.ops.threads import spread

Tile = Callable[[slice, slice], Tensor]

_DOT_TILE = (384, 512)  # 768 kB of scores, which stay in a core's cache


def top_k(
    tile: Tile | Tensor,
    shape: Sequence[int],
    k: int,
    *,
    exclude: Rows | None = None,
    demote: Rows | None = None,
    tile_shape: tuple[int, int] = (256, 4096),
) -> tuple[Tensor, Tensor]:
    """The ``k`` highest scores of each row and their columns, best first, on the CPU.

    Equal scores go to the lower column. A short row ends in scores of ``-inf`` and columns of -1.

    Args:
        tile: Gives the scores for a slice of rows and a slice of columns, or is the matrix.
        shape: The size of the whole matrix.
        exclude: For each row, ascending columns that may not be chosen.
        demote: For each row, ascending columns that lose every tie.
        tile_shape: The most rows and columns to ask for at once.
    """
    best = _Best(shape, k, exclude, demote)
    scores = (lambda *at: tile[at]) if isinstance(tile, Tensor) else tile
    best.search(lambda *at: array(scores(*at).float()), tile_shape, 0, shape[0])
    return best.result()


def top_k_dot(
    queries: Tensor,
    keys: Tensor,
    k: int,
    *,
    exclude: Rows | None = None,
    demote: Rows | None = None,
) -> tuple[Tensor, Tensor]:
    """:func:`top_k` of ``queries @ keys.T``."""
    shape = (len(queries), len(keys))
    if not queries.is_cpu:
        return top_k(
            lambda rows, columns: queries[rows] @ keys[columns].T,
            shape,
            k,
            exclude=exclude,
            demote=demote,
        )
    best = _Best(shape, k, exclude, demote)
    left, right = array(queries.float()), array(keys.float())
    height = max(1, min(len(queries), _DOT_TILE[0]))
    tile_shape = (height, _DOT_TILE[0] * _DOT_TILE[1] // height)

    def search(first_tile: int, last_tile: int) -> None:
        start, stop = first_tile * height, min(last_tile * height, len(left))
        best.search(lambda rows, columns: left[rows] @ right[columns].T, tile_shape, start, stop)

    if len(left) == 1:  # too little for threads, and for the time it takes to limit them
        search(0, 1)
        return best.result()
    # NumPy's product is the faster one on AMD. Each thread multiplies and scans its own tiles.
    with _SERIAL_BLAS:
        spread(search, -(-len(left) // height), cost=height * len(right))
    return best.result()


class _SerialBlas:
    """The limit is the whole process's: the first thread in sets it, and the last lifts it."""

    def __init__(self) -> None:
        self.lock, self.users = Lock(), 0

    @cached_property
    def libraries(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self.lock:
            if not self.users:
                self.limit = self.libraries.limit(limits=1)
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self.limit.restore_original_limits()


_SERIAL_BLAS = _SerialBlas()


class _Best:
    """Each row's best entries so far, as a heap with the worst of them first."""

    def __init__(
        self, shape: Sequence[int], k: int, exclude: Rows | None, demote: Rows | None
    ) -> None:
        count, self.width = shape
        self.scores = np.full((count, min(k, self.width)), -np.inf, np.float32)
        self.columns = np.full(self.scores.shape, -1, np.int64)
        nothing = np.zeros(count + 1, np.int64), np.zeros(0, np.int64)
        marks = (map(array, rows) if rows else nothing for rows in (exclude, demote))
        self.marked = [part for mark in marks for part in mark]

    def search(
        self,
        tile: Callable[[slice, slice], np.ndarray],
        tile_shape: tuple[int, int],
        start: int,
        stop: int,
    ) -> None:
        if not self.scores.size:
            return
        for top in range(start, stop, tile_shape[0]):
            rows = slice(top, min(top + tile_shape[0], stop))
            for left in range(0, self.width, tile_shape[1]):
                scores = tile(rows, slice(left, min(left + tile_shape[1], self.width)))
                _scan(scores, top, left, self.scores, self.columns, *self.marked)
            _sort_heaps(self.scores[rows], self.columns[rows])

    def result(self) -> tuple[Tensor, Tensor]:
        return torch.from_numpy(self.scores), torch.from_numpy(self.columns)


@inlined
def _is_worse(score: float, column: int, other_score: float, other_column: int) -> bool:
    return (score < other_score) | ((score == other_score) & (column > other_column))


@inlined
def _replace_worst(
    scores: np.ndarray, columns: np.ndarray, row: int, size: int, score: float, column: int
) -> None:
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += _is_worse(
                scores[row, child + 1],
                columns[row, child + 1],
                scores[row, child],
                columns[row, child],
            )
        if not _is_worse(scores[row, child], columns[row, child], score, column):
            break
        scores[row, at], columns[row, at] = scores[row, child], columns[row, child]
        at = child
    scores[row, at], columns[row, at] = score, column


@kernel
def _scan(
    tile: np.ndarray,
    top: int,
    left: int,
    scores: np.ndarray,
    columns: np.ndarray,
    exclude_ptr: np.ndarray,
    excluded: np.ndarray,
    demote_ptr: np.ndarray,
    demoted: np.ndarray,
) -> None:
    width = tile.shape[1]
    for line in range(len(tile)):
        row = top + line
        threshold = scores[row, 0]
        for start in range(0, width, LANES):
            if start + LANES <= width:
                hopeful = above(load(tile, (line, start)), fill(threshold))
            else:
                hopeful = (1 << (width - start)) - 1
            while hopeful:
                at = start + trailing_zeros(hopeful)
                hopeful &= hopeful - 1
                score = tile[line, at]
                if row_holds(demote_ptr, demoted, row, left + at):
                    score = np.nextafter(score, np.float32(-np.inf))
                if score > threshold and not row_holds(exclude_ptr, excluded, row, left + at):
                    _replace_worst(scores, columns, row, scores.shape[1], score, left + at)
                    threshold = scores[row, 0]


@kernel
def _sort_heaps(scores: np.ndarray, columns: np.ndarray) -> None:
    for row in range(len(scores)):
        for last in range(scores.shape[1] - 1, 0, -1):
            score, column = scores[row, last], columns[row, last]
            scores[row, last], columns[row, last] = scores[row, 0], columns[row, 0]
            _replace_worst(scores, columns, row, last, score, column)
