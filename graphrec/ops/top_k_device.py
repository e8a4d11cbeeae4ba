"""Top-k on a GPU, by the rules of :mod:`graphrec.ops.best`. Only the lists reach the host."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from graphrec.errors import InputError
from graphrec.ops.rows import Rows

_SCORES_AT_ONCE = 1 << 26
_GROUP = 64


@torch.no_grad()
def top_k_on_device(
    block: Callable[[slice], Tensor],
    shape: Sequence[int],
    k: int,
    exclude: Rows | None = None,
    demote: Rows | None = None,
) -> tuple[Tensor, Tensor]:
    """``top_k``, where ``block`` gives some rows' scores in a tensor that may be overwritten."""
    (count, width), found = shape, []
    if not (count and (k := min(k, width))):
        return torch.empty(count, k), torch.empty(count, k, dtype=torch.long)
    height = max(1, _SCORES_AT_ONCE // width)
    marks: list[_Marks | None] = []
    for start in range(0, count, height):
        scores = block(rows := slice(start, min(start + height, count))).float()
        marks = marks or [each and _Marks(each, shape, scores.device) for each in (exclude, demote)]
        lowest = scores.new_full((), -torch.inf)
        if marks[1]:
            at = marks[1].within(rows)
            scores[at] = scores[at].nextafter(lowest)
        if marks[0]:
            scores[marks[0].within(rows)] = lowest
        found.append(_best(scores.nan_to_num_(-torch.inf, torch.inf, -torch.inf), k))
    best, columns = map(torch.cat, zip(*found, strict=True))
    return best.cpu(), columns.masked_fill_(best == -torch.inf, -1).cpu()


class _Marks:
    """Marked cells, sent to the device once."""

    def __init__(self, rows: Rows, shape: Sequence[int], device: torch.device) -> None:
        if len(rows.ptr) <= shape[0]:
            raise InputError(f"exclude and demote need a row for each of {shape[0]} rows")
        rows = Rows(*(part.long() for part in rows))
        rows = rows.keep((rows.columns >= 0) & (rows.columns < shape[1]))
        self.ptr, rows = rows.ptr.cpu(), Rows(*(part.to(device) for part in rows))
        self.rows, self.columns = rows.owners(), rows.columns

    def within(self, rows: slice) -> tuple[Tensor, Tensor]:
        """The cells of some rows, numbered from the first of them."""
        entries = slice(int(self.ptr[rows.start]), int(self.ptr[rows.stop]))
        return self.rows[entries] - rows.start, self.columns[entries]


def _best(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """``topk`` would break ties at random, and read every score several times.

    The best ``k`` lie in the ``k`` groups of columns with the highest maxima. Sorts are stable, so
    of equal scores the lower column wins.
    """
    width = scores.shape[1]
    if width <= 2 * k * _GROUP:
        best, columns = scores.sort(descending=True, stable=True)
        return best[:, :k].clone(), columns[:, :k].clone()
    maxima = torch.max_pool1d(scores, _GROUP, ceil_mode=True)
    groups = maxima.argsort(descending=True, stable=True)[:, :k].sort().values
    columns = (groups[..., None] * _GROUP + torch.arange(_GROUP, device=scores.device)).flatten(1)
    candidates = scores.gather(1, columns.clamp(max=width - 1))
    best, places = candidates.masked_fill_(columns >= width, -torch.inf).sort(
        descending=True, stable=True
    )
    return best[:, :k].clone(), columns.gather(1, places[:, :k])
