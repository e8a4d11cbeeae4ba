"""The best columns of a score matrix that is never held whole, on NumPy arrays.

Nothing here imports torch, and a call for a few rows does not import numba either.
"""

from collections.abc import Callable, Sequence

import numpy as np

from graphrec.errors import InputError
from graphrec.ops.threads import SERIAL_BLAS, spread

Tile = Callable[[slice, slice], np.ndarray]
Marks = tuple[np.ndarray, np.ndarray]  # row r marks columns[ptr[r]:ptr[r + 1]], ascending

_FEW_ROWS = 8
_DOT_TILE = (384, 512)  # 768 kB of scores, which stay in a core's cache
_LOWEST = np.float32(-np.inf)


def best_of_tiles(
    tile: Tile,
    shape: Sequence[int],
    k: int,
    *,
    exclude: Marks | None = None,
    demote: Marks | None = None,
    tile_shape: tuple[int, int] = (256, 4096),
) -> tuple[np.ndarray, np.ndarray]:
    """The ``k`` highest scores of each row and their columns, best first.

    Equal scores go to the lower column, and NaN and ``-inf`` are never chosen. A short row ends in
    scores of ``-inf`` and columns of -1.

    Args:
        tile: Gives the float32 scores for a slice of rows and a slice of columns.
        shape: The size of the whole matrix.
        k: How many columns to choose for each row.
        exclude: ``(ptr, columns)``: for each row, ascending columns that may not be chosen.
        demote: The same for columns that lose every tie: their scores fall by the least step.
        tile_shape: The most rows and columns to ask for at once.

    Returns:
        float32 scores and int64 columns, both ``[rows, min(k, columns)]``.
    """
    best = _Best(shape, k, exclude, demote)
    best.search(tile, tile_shape, 0, shape[0])
    return best.scores, best.columns


def best_of_products(
    queries: np.ndarray,
    keys: np.ndarray,
    k: int,
    *,
    exclude: Marks | None = None,
    demote: Marks | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """:func:`best_of_tiles` of ``queries @ keys.T``: exact maximum inner product search.

    Args:
        queries: ``[rows, width]``, such as users' embeddings.
        keys: ``[columns, width]``, such as items' embeddings.
        k: How many keys to choose for each query.
        exclude: ``(ptr, columns)``: for each query, ascending keys that may not be chosen.
        demote: The same for keys that lose every tie.

    Returns:
        float32 scores and int64 numbers of keys, both ``[rows, min(k, columns)]``.
    """
    left, right = np.asarray(queries, np.float32), np.asarray(keys, np.float32)
    best = _Best((len(left), len(right)), k, exclude, demote)
    height = max(1, min(len(left), _DOT_TILE[0]))
    tile_shape = (height, _DOT_TILE[0] * _DOT_TILE[1] // height)

    def search(first_tile: int, last_tile: int) -> None:
        start, stop = first_tile * height, min(last_tile * height, len(left))
        best.search(lambda rows, columns: left[rows] @ right[columns].T, tile_shape, start, stop)

    if len(left) == 1:  # too little for threads, and for the time it takes to limit them
        search(0, 1)
    else:
        with SERIAL_BLAS:  # each thread multiplies and scans its own tiles
            spread(search, -(-len(left) // height), cost=height * len(right))
    return best.scores, best.columns


class _Best:
    """The result, which searches fill in a range of rows at a time."""

    def __init__(
        self, shape: Sequence[int], k: int, exclude: Marks | None, demote: Marks | None
    ) -> None:
        count, self.width = shape
        self.scores = np.full((count, min(k, self.width)), _LOWEST)
        self.columns = np.full(self.scores.shape, -1, np.int64)
        self.exclude, self.demote = _checked(exclude, count), _checked(demote, count)

    def search(self, tile: Tile, tile_shape: tuple[int, int], start: int, stop: int) -> None:
        if not self.scores.size:
            return
        choose = self._by_partition if len(self.scores) <= _FEW_ROWS else self._by_heaps
        height, width = tile_shape
        parts = [slice(at, min(at + width, self.width)) for at in range(0, self.width, width)]
        for top in range(start, stop, height):
            choose(tile, slice(top, min(top + height, stop)), parts)

    def _by_heaps(self, tile: Tile, rows: slice, parts: list[slice]) -> None:
        from graphrec.ops.heaps import scan, sort_heaps

        state = (self.scores, self.columns, *self.exclude, *self.demote)
        for part in parts:
            scores = np.ascontiguousarray(_scores(tile, rows, part))
            scan(scores, rows.start, part.start, *state)
        sort_heaps(self.scores[rows], self.columns[rows])

    def _by_partition(self, tile: Tile, rows: slice, parts: list[slice]) -> None:
        whole = np.empty((rows.stop - rows.start, self.width), np.float32)
        for part in parts:
            whole[:, part] = _scores(tile, rows, part)
        for row, scores in enumerate(whole, rows.start):
            if len(demoted := self._marked(self.demote, row)):
                with np.errstate(all="ignore"):  # the step below zero counts as an underflow
                    scores[demoted] = np.nextafter(scores[demoted], _LOWEST)
            scores[self._marked(self.exclude, row)] = _LOWEST
            chosen = _highest(scores, self.scores.shape[1])
            self.scores[row, : len(chosen)] = scores[chosen]
            self.columns[row, : len(chosen)] = chosen

    def _marked(self, marks: Marks, row: int) -> np.ndarray:
        ptr, columns = marks
        own = columns[ptr[row] : ptr[row + 1]]
        if len(own) and (own[0] < 0 or own[-1] >= self.width):
            return own[(own >= 0) & (own < self.width)]
        return own


def _checked(marks: Marks | None, count: int) -> Marks:
    if marks is None:
        return np.zeros(count + 1, np.int64), np.zeros(0, np.int64)
    ptr, columns = (np.ascontiguousarray(part, np.int64) for part in marks)
    if len(ptr) <= count or ptr[count] > len(columns):
        raise InputError(f"exclude and demote need a row of columns for each of {count} rows")
    return ptr, columns


def _scores(tile: Tile, rows: slice, columns: slice) -> np.ndarray:
    scores = np.asarray(tile(rows, columns), np.float32)
    if scores.shape != (wanted := (rows.stop - rows.start, columns.stop - columns.start)):
        raise InputError(f"expected a tile of {wanted} scores, not {scores.shape}")
    return scores


def _highest(scores: np.ndarray, k: int) -> np.ndarray:
    """The places of up to ``k`` highest scores, best first."""
    # The k-th highest of the maxima of some groups is a floor that few scores pass. Finding it
    # takes one vectorised pass, which is several times quicker than partitioning all scores.
    groups = min(len(scores), max(1024, 8 * k))
    grouped = scores[: len(scores) // groups * groups].reshape(-1, groups)
    maxima = np.fmax.reduce(grouped, axis=0, initial=_LOWEST)
    maxima.partition(groups - k)
    floor = maxima[groups - k]
    chosen = (scores >= floor if floor > _LOWEST else scores > floor).nonzero()[0]
    if len(chosen) > 4 * k:  # of many scores tied at the floor, only the first k can be chosen
        keep = scores[chosen] > floor
        keep[(~keep).nonzero()[0][:k]] = True
        chosen = chosen[keep]
    return chosen[(-scores[chosen]).argsort(kind="stable")[:k]]
