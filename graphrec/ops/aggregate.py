"""Sums and means over neighbours, with no edges-by-width tensor."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding, embedding_bag

from graphrec.errors import InputError
from graphrec.ops.adjacency import Adjacency, Rows


def neighbour_sum(adjacency: Adjacency, x: Tensor) -> Tensor:
    """For each target, the weighted sum of its sources' rows of ``x`` (``[sources, width]``)."""
    if x.dim() != 2 or len(x) != adjacency.size[0]:
        raise InputError(f"x must be [{adjacency.size[0]}, width], not {list(x.shape)}")
    return _NeighbourSum.apply(adjacency, x)


def neighbour_mean(adjacency: Adjacency, x: Tensor) -> Tensor:
    """:func:`neighbour_sum` over each target's total weight; zero for a target with no edge."""
    degree = adjacency.degree.to(x.dtype)
    return neighbour_sum(adjacency, x) / degree.where(degree != 0, 1)[:, None]


def edge_dot(adjacency: Adjacency, source: Tensor, target: Tensor) -> Tensor:
    """For each edge, the dot product of its source's row and its target's."""
    return (embedding(adjacency.source, source) * embedding(adjacency.target, target)).sum(-1)


def row_sums(rows: Rows, x: Tensor, weight: Tensor | None = None) -> Tensor:
    """The product of a sparse matrix and ``x``, without gradients."""
    return embedding_bag(
        rows.columns,
        x.detach().contiguous(),
        rows.ptr,
        mode="sum",
        per_sample_weights=None if weight is None else weight.to(x.dtype),
        include_last_offset=True,
    )


class _NeighbourSum(torch.autograd.Function):
    """The gradient is the same sum over flipped edges, which are sorted only once."""

    @staticmethod
    def forward(ctx: Any, adjacency: Adjacency, x: Tensor) -> Tensor:
        ctx.adjacency = adjacency
        return row_sums(adjacency.rows, x, adjacency.row_weight)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        return None, neighbour_sum(ctx.adjacency.flipped, grad)
