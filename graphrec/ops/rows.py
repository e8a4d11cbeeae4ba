"""Sparse matrices by row."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

import graphrec.torch_state  # noqa: F401 (makes forks safe)
from graphrec.ops.sizes import totals
from graphrec.ops.sorting import sorted_distinct


class Rows(NamedTuple):
    """Compressed sparse rows (CSR): row ``r`` holds ``columns[ptr[r]:ptr[r + 1]]``.

    Args:
        ptr: ``[rows + 1]``, where each row starts and where the last ends.
        columns: ``[entries]``, the column of each entry.
    """

    ptr: Tensor
    columns: Tensor

    @classmethod
    def of(cls, arrays: Iterable[np.ndarray], device: torch.device) -> "Rows":
        """From the same two parts as arrays."""
        return cls(*(torch.tensor(each, dtype=torch.long, device=device) for each in arrays))

    @classmethod
    def from_pairs(cls, rows: Tensor, columns: Tensor, count: int) -> "Rows":
        """The distinct columns of each of ``count`` rows, in ascending order."""
        width = int(columns.max()) + 1 if len(columns) else 1
        keys = sorted_distinct(columns.long().add(rows, alpha=width))
        return cls(pointers(keys // width, count), keys % width)

    @property
    def lengths(self) -> Tensor:
        return self.ptr.diff()

    def owners(self) -> Tensor:
        """The row of each entry."""
        return torch.repeat_interleave(self.lengths, output_size=len(self.columns))

    def holds(self, rows: Tensor, columns: Tensor) -> Tensor:
        """Whether each row has the column beside it, given ascending columns. -1 is never held."""
        if not len(self.columns):
            return torch.zeros_like(rows + columns, dtype=torch.bool)
        width = int(self.columns.max()) + 1
        keys, wanted = self.owners() * width + self.columns, rows * width + columns
        nearest = keys[torch.searchsorted(keys, wanted).clamp(max=len(keys) - 1)]
        return (nearest == wanted) & (columns >= 0) & (columns < width)

    def places(self) -> Tensor:
        """Each entry's place in its row, from 0."""
        return torch.arange(len(self.columns), device=self.ptr.device) - self.ptr[self.owners()]

    def keep(self, entries: Tensor) -> "Rows":
        """Only the entries that a mask keeps."""
        kept = entries.nonzero().flatten()
        return Rows(torch.searchsorted(kept, self.ptr), self.columns[kept])

    def within(self, columns: Tensor) -> "Rows":
        """Only the given ascending columns, numbered by their place among them."""
        kept = self.keep(torch.isin(self.columns, columns))
        return Rows(kept.ptr, torch.searchsorted(columns, kept.columns))

    def union(self, other: "Rows") -> "Rows":
        rows, columns = torch.cat([self.owners(), other.owners()]), [self.columns, other.columns]
        return Rows.from_pairs(rows, torch.cat(columns), len(self.lengths))

    def locate(self, rows: Tensor, most: int | None = None) -> "Rows":
        """:meth:`select`, with the positions of the entries in place of their columns."""
        return ranges(self.ptr[rows], self.ptr[rows + 1], most)

    def select(self, rows: Tensor, most: int | None = None) -> "Rows":
        """The given rows, in the given order, each with at most ``most`` of its entries."""
        if len(rows) == 1 and most is None and rows.is_cpu:  # which a slice serves soonest
            start, stop = self.ptr[int(rows) :][:2].tolist()
            return Rows(self.ptr.new_tensor([0, stop - start]), self.columns[start:stop])
        ptr, entries = self.locate(rows, most)
        return Rows(ptr, self.columns[entries])

    def times(self, x: Tensor, weight: Tensor | None = None) -> Tensor:
        """The product with ``x``, without gradients. ``weight`` has a number for each entry."""
        if x.is_cpu and x.shape[1] == 1 and x.dtype == torch.float32 and len(self.columns):
            terms = x.detach()[:, 0].index_select(0, self.columns)  # embedding_bag is slow at this
            terms = terms if weight is None else terms.mul_(weight.detach())
            return torch.segment_reduce(terms, "sum", offsets=self.ptr, unsafe=True)[:, None]
        return embedding_bag(
            self.columns,
            x.detach().contiguous(),
            self.ptr,
            mode="sum",
            per_sample_weights=None if weight is None else weight.detach().to(x.dtype),
            include_last_offset=True,
        )


def ranges(starts: Tensor, stops: Tensor, most: int | None = None) -> Rows:
    """A row of the numbers from each start up to its stop.

    A range longer than ``most`` gives that many of them, evenly spaced from a random first one.
    """
    whole = stops - starts
    lengths = whole if most is None else whole.clamp(max=most)
    ptr = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
    row = torch.repeat_interleave(lengths)
    place = torch.arange(len(row), device=row.device) - ptr[row]
    if most is not None:
        phase = (torch.rand(len(starts), device=row.device) * whole).long().minimum(whole - 1)
        place = (place * whole[row] + phase[row]) // lengths[row]
    return Rows(ptr, starts[row] + place)


def pointers(rows: Tensor, count: int) -> Tensor:
    """Where each of ``count`` rows starts once the entries are sorted, and where the last ends."""
    return torch.cat([rows.new_zeros(1), totals(rows, count).cumsum(0)])
