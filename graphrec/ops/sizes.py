"""Work whose size depends on the data.

To learn such a size, the host must wait until a GPU has done everything asked of it so far. These
functions do the least work on the CPU, and on a GPU a little more, whose size is known.
"""

import torch
from torch import Tensor

from graphrec.ops.sorting import numbered

_WIDER_ON_A_GPU = 64


def at_once(count: int, device: torch.device) -> int:
    """The size of a part of some work: ``count`` suits a CPU's cache, and would idle a GPU."""
    return count if device.type == "cpu" else _WIDER_ON_A_GPU * count


def totals(index: Tensor, count: int, weight: Tensor | None = None) -> Tensor:
    """``index.bincount(weight, count)`` for indices below ``count``, the same on every run."""
    if index.is_cpu:
        return index.bincount(weight, count).to(torch.long if weight is None else weight.dtype)
    if weight is None:
        return index.new_zeros(count).scatter_add_(0, index, torch.ones_like(index))
    return weight.new_zeros(count).index_put_((index,), weight, accumulate=True)


def narrowed(keep: Tensor, *tensors: Tensor) -> tuple[Tensor, ...]:
    """At least the entries that a mask keeps. The others must be harmless, as a zero weight is."""
    if not keep.is_cpu:
        return tensors
    kept = keep.nonzero().flatten()
    return tuple(each.index_select(0, kept) for each in tensors)


def rows_needed(index: Tensor) -> tuple[Tensor, Tensor]:
    """Rows of a table to look up, and each index's place among them. Rows may repeat."""
    if index.is_cpu:
        return numbered(index)
    return index, torch.arange(len(index), device=index.device)


def numbered_sides(
    users: Tensor, items: Tensor, size: tuple[int, int]
) -> tuple[tuple[Tensor, Tensor], tuple[Tensor, Tensor]]:
    """:func:`numbered` of each, with one wait for both."""
    if users.is_cpu:
        return numbered(users), numbered(items)
    nodes = torch.cat([users, size[0] + items])
    is_there = nodes.new_zeros(sum(size), dtype=torch.bool).index_fill_(0, nodes, True)
    reached = is_there.cumsum(0)
    of_users, of_both = reached[size[0] - 1 :: size[1]].tolist()
    distinct, place = is_there.nonzero_static(size=of_both).flatten(), reached[nodes] - 1
    return (
        (distinct[:of_users], place[: len(users)]),
        (distinct[of_users:] - size[0], place[len(users) :] - of_users),
    )
