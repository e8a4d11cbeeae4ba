"""The kernels of top-k: each row's best entries so far, as a heap with the worst of them first."""

import numpy as np

from graphrec.ops.jit import inlined, kernel
from graphrec.ops.lookup import row_holds
from graphrec.ops.simd import SIMD_WIDTH, above, fill, load, trailing_zeros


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
def scan(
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
    """Offer the heaps a tile that starts at row ``top`` and column ``left``."""
    width = tile.shape[1]
    for line in range(len(tile)):
        row = top + line
        threshold = scores[row, 0]
        for start in range(0, width, SIMD_WIDTH):
            if start + SIMD_WIDTH <= width:
                candidates = above(load(tile, (line, start)), fill(threshold))
            else:
                candidates = (1 << (width - start)) - 1
            while candidates:
                at = start + trailing_zeros(candidates)
                candidates &= candidates - 1
                score = tile[line, at]
                if row_holds(demote_ptr, demoted, row, left + at):
                    score = np.nextafter(score, np.float32(-np.inf))
                if score > threshold and not row_holds(exclude_ptr, excluded, row, left + at):
                    _replace_worst(scores, columns, row, scores.shape[1], score, left + at)
                    threshold = scores[row, 0]


@kernel
def sort_heaps(scores: np.ndarray, columns: np.ndarray) -> None:
    """Turn each row's heap into a list, best first."""
    for row in range(len(scores)):
        for last in range(scores.shape[1] - 1, 0, -1):
            score, column = scores[row, last], columns[row, last]
            scores[row, last], columns[row, last] = scores[row, 0], columns[row, 0]
            _replace_worst(scores, columns, row, last, score, column)
