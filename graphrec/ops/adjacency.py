"""Edges sorted once, for every operation that runs over them."""

import itertools
import secrets
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor

from graphrec.errors import InputError
from graphrec.ops.jit import array, kernel
from graphrec.ops.rows import Rows, pointers

# A random start, so that a handle saved with an exported graph means nothing to another process.
_HANDLES = itertools.count(secrets.randbits(62))
_BY_HANDLE: "WeakValueDictionary[int, Adjacency]" = WeakValueDictionary()


class Adjacency:
    """An immutable set of directed edges that keeps its sorted forms.

    Build it once and pass it to layers and operations in place of ``edge_index``. Per-edge
    values are always given in the order of the original ``edge_index``.

    Args:
        edge_index: ``[2, edges]``, sources above targets.
        size: The number of nodes, or of sources and of targets.
        weight: Fixed edge weights ``[edges]``.
    """

    source: Tensor
    target: Tensor
    size: tuple[int, int]
    weight: Tensor | None
    device: torch.device
    handle: Tensor  # how a compiled graph, which takes only tensors, refers to this object
    _sort: Callable[[], tuple[Rows, Tensor]]
    _sort_flipped: Callable[[], tuple[Rows, Tensor]]

    def __init__(
        self, edge_index: Tensor, size: int | Sequence[int], weight: Tensor | None = None
    ) -> None:
        sources, targets = map(int, size if isinstance(size, Sequence) else (size, size))
        require_edge_index(edge_index)
        # A copy, because kernels trust these bounds for as long as the object lives.
        ends = torch.empty(edge_index.shape, dtype=torch.long, device=edge_index.device)
        source, target = ends.copy_(edge_index)
        _require_within(ends, (sources, targets))
        self._hold(source, target, (sources, targets), weight)

    @classmethod
    def of_indices(
        cls, source: Tensor, target: Tensor, size: tuple[int, int], weight: Tensor | None = None
    ) -> "Adjacency":
        """For edges made in every step. A GPU checks their bounds itself, and nothing waits."""
        if source.is_cpu:
            return cls(torch.stack([source, target]), size, weight)
        ends = torch.stack([source, target]).long()
        for end, count in zip(ends, size, strict=True):
            end.new_empty(count, dtype=torch.bool).index_select(0, end)
        adjacency = object.__new__(cls)
        adjacency._hold(ends[0], ends[1], size, weight)
        return adjacency

    @staticmethod
    def of_handle(handle: Tensor) -> "Adjacency | None":
        """The adjacency that has this ``handle``, if it still exists."""
        return _BY_HANDLE.get(int(handle))

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("an Adjacency is immutable")

    def __reduce__(self) -> tuple:
        # Only tensors that outlive this call: a new process gets them as open shared memory.
        return _restored, (self.source, self.target, self.size, self.weight)

    def __len__(self) -> int:
        return len(self.source)

    def __repr__(self) -> str:
        return f"Adjacency(edges={len(self)}, size={self.size})"

    @property
    def edge_index(self) -> Tensor:
        return torch.stack([self.source, self.target])

    @property
    def rows(self) -> Rows:
        """The sources of each target, in their original order."""
        return self._sort()[0]

    @property
    def order(self) -> Tensor:
        """The edge behind each entry of :attr:`rows`."""
        return self._sort()[1]

    @cached_property
    def row_weight(self) -> Tensor | None:
        """The fixed weight of each entry of :attr:`rows`."""
        return None if self.weight is None else self.weight[self.order]

    @cached_property
    def degree(self) -> Tensor:
        """The summed fixed weight, or the number, of each target's edges."""
        if self.row_weight is None:
            return self.rows.lengths.float()
        return torch.segment_reduce(self.row_weight, "sum", offsets=self.rows.ptr, unsafe=True)

    @cached_property
    def flipped(self) -> "Adjacency":
        """The same edges, pointing the other way."""
        return self._derive(
            source=self.target,
            target=self.source,
            size=self.size[::-1],
            _sort=self._sort_flipped,
            _sort_flipped=self._sort,
        )

    @cached_property
    def normalized(self) -> "Adjacency":
        """The same edges, each divided by the square root of the degrees at both its ends."""
        scale = self.flipped.degree[self.source] * self.degree[self.target]
        scale = scale.rsqrt().where(scale > 0, 0)
        return self.with_weight(scale if self.weight is None else scale * self.weight)

    @cached_property
    def by_target(self) -> "Adjacency":
        """The same edges listed in :attr:`order`, where per-edge values are read in sequence."""
        rows, owners, sources = self.rows, self.rows.owners(), self.size[0]
        order = torch.arange(len(self), device=owners.device)
        return self._derive(
            source=rows.columns,
            target=owners,
            weight=self.row_weight,
            _sort=lambda: (rows, order),
            _sort_flipped=cache(lambda: _sorted(rows.columns, owners, sources)),
        )

    @cached_property
    def incidence(self) -> "Adjacency":
        """Each edge as a source of its own, joined to its target."""
        rows = Rows(self.rows.ptr, self.order)
        counting = torch.arange(len(self) + 1, device=self.target.device)
        flipped = Rows(counting, self.target), counting[:-1]
        return self._derive(
            source=counting[:-1],
            size=(len(self), self.size[1]),
            weight=None,
            _sort=lambda: (rows, rows.columns),
            _sort_flipped=lambda: flipped,
        )

    def with_weight(self, weight: Tensor | None) -> "Adjacency":
        """The same edges with other fixed weights. Nothing is sorted again."""
        return self._derive(weight=_fixed(weight, len(self)))

    def select(self, keep: Tensor) -> "Adjacency":
        """Only the edges that a mask keeps, in their order. Nothing is sorted again."""
        if keep.dtype != torch.bool or keep.shape != (len(self),):
            raise InputError(f"keep must be a mask of {len(self)} edges")
        keep = keep.clone()
        return self._derive(
            source=self.source[keep],
            target=self.target[keep],
            weight=None if self.weight is None else self.weight[keep],
            _sort=cache(partial(_filtered, self._sort, keep)),
            _sort_flipped=cache(partial(_filtered, self._sort_flipped, keep)),
        )

    def masked(self, keep: Tensor) -> "Adjacency":
        """:meth:`select` for sums. On a GPU the other edges stay, and weigh nothing."""
        if keep.is_cpu:
            return self.select(keep)
        return self._derive(weight=keep.float() if self.weight is None else keep * self.weight)

    def _hold(
        self, source: Tensor, target: Tensor, size: tuple[int, int], weight: Tensor | None
    ) -> None:
        vars(self).update(
            source=source,
            target=target,
            size=size,
            weight=_fixed(weight, len(source)),
            device=source.device,
            handle=_new_handle(self),
            _sort=cache(lambda: _sorted(target, source, size[1])),
            _sort_flipped=cache(lambda: _sorted(source, target, size[0])),
        )

    def _derive(self, **changes: object) -> "Adjacency":
        derived = object.__new__(Adjacency)
        vars(derived).update(
            {name: vars(self)[name] for name in Adjacency.__annotations__},
            handle=_new_handle(derived),
            **changes,
        )
        return derived


def require_edge_index(edge_index: Tensor) -> None:
    if edge_index.dim() != 2 or len(edge_index) != 2 or edge_index.is_floating_point():
        raise InputError("edge_index must be an integer tensor of shape [2, edges]")


def _require_within(ends: Tensor, size: tuple[int, int]) -> None:
    bounds = torch.stack([ends.amin(1), ends.amax(1)], 1).tolist() if ends.numel() else []
    for name, (lowest, highest), count in zip(("source", "target"), bounds, size, strict=False):
        if lowest < 0 or highest >= count:
            raise InputError(f"edge_index has a {name} outside 0 to {count - 1}")


def _new_handle(adjacency: Adjacency) -> Tensor:
    _BY_HANDLE[number := next(_HANDLES)] = adjacency
    return torch.from_numpy(np.array([number]))


def _restored(
    source: Tensor, target: Tensor, size: tuple[int, int], weight: Tensor | None
) -> Adjacency:
    return Adjacency(torch.stack([source, target]), size, weight)


def _fixed(weight: Tensor | None, edges: int) -> Tensor | None:
    if weight is None:
        return None
    if weight.shape != (edges,) or weight.requires_grad:
        raise InputError("an Adjacency's weight must be one fixed number for each edge")
    return weight.clone() if weight.is_floating_point() else weight.float()


def _filtered(sort: Callable[[], tuple[Rows, Tensor]], keep: Tensor) -> tuple[Rows, Tensor]:
    rows, order = sort()
    kept = keep[order].nonzero().flatten()
    renumbered = keep.cumsum(0) - 1
    return Rows(torch.searchsorted(kept, rows.ptr), rows.columns[kept]), renumbered[order[kept]]


def _sorted(rows: Tensor, columns: Tensor, count: int) -> tuple[Rows, Tensor]:
    """The entries by row, stably, and where each came from."""
    if rows.is_cpu:
        ptr, order = pointers(rows, count), torch.empty_like(rows)
        _place(array(rows), array(ptr.clone()), array(order))
    else:
        keys, order = (rows.int() if count < 1 << 31 else rows).sort(stable=True)  # half the passes
        ptr = torch.searchsorted(
            keys, torch.arange(count + 1, dtype=keys.dtype, device=keys.device)
        )
    return Rows(ptr, columns.index_select(0, order)), order


@kernel
def _place(rows: np.ndarray, next_free: np.ndarray, order: np.ndarray) -> None:
    for entry, row in enumerate(rows):
        order[next_free[row]] = entry
        next_free[row] += 1
