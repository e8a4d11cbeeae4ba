"""Edges sorted once, for every operation that runs over them."""

from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from graphrec.errors import InputError


class Rows(NamedTuple):
    """Compressed sparse rows: row ``r`` holds ``columns[ptr[r]:ptr[r + 1]]``."""

    ptr: Tensor
    columns: Tensor

    @classmethod
    def from_pairs(cls, rows: Tensor, columns: Tensor, count: int) -> "Rows":
        """The distinct columns of each of ``count`` rows, in ascending order."""
        width = int(columns.max()) + 1 if len(columns) else 1
        keys = (rows * width + columns).sort().values.unique_consecutive()
        return cls(_pointers(keys // width, count), keys % width)

    @property
    def lengths(self) -> Tensor:
        return self.ptr.diff()

    def owners(self) -> Tensor:
        """The row of each entry."""
        return torch.repeat_interleave(self.lengths)

    def holds(self, rows: Tensor, columns: Tensor) -> Tensor:
        """Whether each row has the column beside it, given ascending columns. -1 is never held."""
        if not len(self.columns):
            return torch.zeros_like(rows + columns, dtype=torch.bool)
        width = int(self.columns.max()) + 1
        keys, wanted = self.owners() * width + self.columns, rows * width + columns
        nearest = keys[torch.searchsorted(keys, wanted).clamp(max=len(keys) - 1)]
        return (nearest == wanted) & (columns >= 0) & (columns < width)

    def select(self, rows: Tensor) -> "Rows":
        """The given rows, in the given order."""
        starts = self.ptr[rows]
        lengths = self.ptr[rows + 1] - starts
        ptr = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
        shift = (starts - ptr[:-1]).repeat_interleave(lengths)
        return Rows(ptr, self.columns[shift + torch.arange(len(shift), device=shift.device)])


class Adjacency:
    """An immutable set of directed edges that keeps its sorted forms.

    Build it once and pass it to layers and operations in place of ``edge_index``. Per-edge
    values are always given in the order of the original ``edge_index``.

    Args:
        edge_index: ``[2, edges]``, sources above targets.
        size: The number of nodes, or of sources and of targets.
        weight: Fixed edge weights ``[edges]``.
    """

    def __init__(
        self, edge_index: Tensor, size: int | tuple[int, int], weight: Tensor | None = None
    ) -> None:
        sources, targets = size if isinstance(size, tuple) else (size, size)
        if edge_index.dim() != 2 or len(edge_index) != 2 or edge_index.is_floating_point():
            raise InputError("edge_index must be an integer tensor of shape [2, edges]")
        if weight is not None and (weight.shape != edge_index.shape[1:] or weight.requires_grad):
            raise InputError("an Adjacency's weight must be one fixed number for each edge")
        # Copies, because kernels trust these bounds for as long as the object lives.
        self.source, self.target = (torch.empty_like(end).long().copy_(end) for end in edge_index)
        for name, end, count in ("source", self.source, sources), ("target", self.target, targets):
            if len(end) and not 0 <= int(end.min()) <= int(end.max()) < count:
                raise InputError(f"edge_index has a {name} outside 0 to {count - 1}")
        self.size = (int(sources), int(targets))
        self.weight = None if weight is None else weight.clone()

    def __len__(self) -> int:
        return len(self.source)

    def __repr__(self) -> str:
        return f"Adjacency(edges={len(self)}, size={self.size})"

    @cached_property
    def order(self) -> Tensor:
        """The edge behind each entry of :attr:`rows`."""
        return self.target.argsort(stable=True)

    @cached_property
    def rows(self) -> Rows:
        """The sources of each target, in their original order."""
        return Rows(_pointers(self.target, self.size[1]), self.source[self.order])

    @cached_property
    def row_weight(self) -> Tensor | None:
        """The fixed weight of each entry of :attr:`rows`."""
        return None if self.weight is None else self.weight[self.order]

    @cached_property
    def degree(self) -> Tensor:
        """The summed fixed weight, or the number, of each target's edges."""
        if self.weight is None:
            return self.rows.lengths.float()
        return self.weight.new_zeros(self.size[1]).index_add_(0, self.target, self.weight)

    @cached_property
    def flipped(self) -> "Adjacency":
        """The same edges, pointing the other way."""
        flipped = object.__new__(Adjacency)
        flipped.source, flipped.target = self.target, self.source
        flipped.size, flipped.weight = (self.size[1], self.size[0]), self.weight
        vars(flipped)["flipped"] = self
        return flipped


def _pointers(rows: Tensor, count: int) -> Tensor:
    return torch.cat([rows.new_zeros(1), rows.bincount(minlength=count).cumsum(0)])
