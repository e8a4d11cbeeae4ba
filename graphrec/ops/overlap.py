"""Which rows of a sparse binary matrix share columns."""

import numpy as np
import torch
from torch import Tensor

from graphrec.limits import require_memory
from graphrec.ops.jit import array, kernel
from graphrec.ops.random import resolve_seed
from graphrec.ops.rows import Rows
from graphrec.ops.selection import cut
from graphrec.ops.threads import spread

_BYTES_PER_PAIR = 80  # the pair, and the sorted copies that its users go on to make


def row_overlaps(
    entries: Tensor,
    size: tuple[int, int],
    *,
    min_shared: int = 1,
    keep: int | None = None,
    sample: int | None = None,
    seed: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Pairs of different rows ``[2, pairs]`` and how many columns each pair shares.

    The exact answer costs the sum of the squared column lengths. ``sample`` and ``keep`` make
    time and memory linear in the entries.

    Args:
        entries: ``[2, entries]``, rows above columns.
        size: The numbers of rows and of columns.
        min_shared: The fewest shared columns that make a pair.
        keep: Pair a row with at most this many others, those of highest cosine.
        sample: Look at no more than this many random rows of any column.
        seed: Of that sample. By default it is drawn from torch's generator.

    Returns:
        The pairs ``[2, pairs]`` and their counts ``[pairs]``, on the CPU.
    """
    row, column = entries.cpu()
    by_row = Rows.from_pairs(row, column, size[0])
    by_column = Rows.from_pairs(column, row, size[1])
    if sample is not None:
        by_column = _thinned(by_column, sample, resolve_seed(seed))
    reach = torch.zeros(size[0], dtype=torch.long)
    reach.index_add_(0, by_row.owners(), by_column.lengths[by_row.columns])
    room = (reach // min_shared).clamp(max=size[0] if keep is None else keep)
    require_memory(
        float(room.sum()) * _BYTES_PER_PAIR,
        f"a network of up to {int(room.sum()):,} overlapping pairs",
        "keep fewer neighbours or ask for more shared items",
    )
    scale = by_column.columns.bincount(minlength=size[0]).clamp(min=1).float().rsqrt()
    matrix = [array(part) for part in (*by_row, *by_column, scale, room)]
    work = np.concatenate([[0], array(reach.cumsum(0))])
    parts = spread(lambda start, stop: _count(*matrix, min_shared, start, stop), work, cost=2)
    found = torch.from_numpy(np.concatenate(parts)).T
    return found[:2].long().contiguous(), found[2].float()


def _thinned(rows: Rows, most: int, seed: int) -> Rows:
    owners = rows.owners()
    shuffled = torch.randperm(len(owners), generator=torch.Generator().manual_seed(seed))
    order = shuffled[owners[shuffled].argsort(stable=True)]
    kept = order[torch.arange(len(order)) - rows.ptr[owners] < most]
    return Rows.from_pairs(owners[kept], rows.columns[kept], len(rows.lengths))


@kernel
def _count(
    row_ptr: np.ndarray,
    columns: np.ndarray,
    column_ptr: np.ndarray,
    rows: np.ndarray,
    scale: np.ndarray,
    room: np.ndarray,
    min_shared: int,
    start: int,
    stop: int,
) -> np.ndarray:
    shared = np.zeros(len(room), np.int32)
    met = np.empty(len(room) + 1, np.int64)
    strength = np.empty(len(room), np.float32)
    found = np.empty((room[start:stop].sum(), 3), np.int32)
    written = 0
    for row in range(start, stop):
        count = 0
        for column in columns[row_ptr[row] : row_ptr[row + 1]]:
            for other in rows[column_ptr[column] : column_ptr[column + 1]]:
                met[count] = other
                count += shared[other] == 0
                shared[other] += 1
        candidates = 0
        for other in met[:count]:
            if other != row and shared[other] >= min_shared:
                met[candidates], strength[candidates] = other, shared[other] * scale[other]
                candidates += 1
            else:
                shared[other] = 0
        weakest, ties_left = cut(strength[:candidates], room[row])
        for at in range(candidates):
            other = met[at]
            ties_left -= strength[at] == weakest
            if strength[at] > weakest or (strength[at] == weakest and ties_left >= 0):
                found[written, 0], found[written, 1], found[written, 2] = row, other, shared[other]
                written += 1
            shared[other] = 0
    return found[:written]
