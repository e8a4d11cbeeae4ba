"""Attention over edges. The largest tensor that it makes is edges by heads."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu_

from graphrec.ops.adjacency import Adjacency
from graphrec.ops.aggregate import (
    at_targets,
    edge_add,
    edge_dot,
    neighbour_sum,
    require_edge_values,
    segment_sum,
)
from graphrec.ops.operation import edge_operation
from graphrec.ops.traced import as_adjacency, primitive


@edge_operation
def segment_softmax(adjacency: Adjacency, logits: Tensor) -> Tensor:
    """The softmax of ``logits`` (``[edges, ...]``) over each target's edges.

    A logit of ``-inf`` masks its edge, and a target with only such edges gets zeros.
    """
    require_edge_values(adjacency, logits)
    flat = logits.reshape(len(logits), logits.shape[1:].numel())
    return _Softmax.apply(adjacency, flat).view(logits.shape)


def additive_shares(
    adjacency: Adjacency, source: Tensor, target: Tensor, negative_slope: float = 0.2
) -> Tensor:
    """GAT's coefficients: the softmax of ``LeakyReLU(source[j] + target[i])`` for edges j to i."""
    logits = leaky_relu_(edge_add(adjacency, source, target), negative_slope)
    return segment_softmax(adjacency, logits)


def dot_shares(adjacency: Adjacency, key: Tensor, query: Tensor) -> Tensor:
    """The softmax of ``key[j] @ query[i] / sqrt(width)`` for edges j to i."""
    return segment_softmax(adjacency, edge_dot(adjacency, key, query * query.shape[-1] ** -0.5))


def additive_attention(
    adjacency: Adjacency, value: Tensor, source: Tensor, target: Tensor, negative_slope: float = 0.2
) -> Tensor:
    """Each target's sum of ``value`` (``[sources, heads, width]``) under :func:`additive_shares`.

    ``source`` and ``target`` hold one number for each node and head.
    """
    edges = as_adjacency(adjacency).by_target
    return neighbour_sum(edges, value, additive_shares(edges, source, target, negative_slope))


def dot_attention(adjacency: Adjacency, value: Tensor, key: Tensor, query: Tensor) -> Tensor:
    """Each target's sum of ``value`` (``[sources, heads, width]``) under :func:`dot_shares`."""
    edges = as_adjacency(adjacency).by_target
    return neighbour_sum(edges, value, dot_shares(edges, key, query))


class _Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, adjacency: Adjacency, logits: Tensor) -> Tensor:
        shares = primitive("softmax", adjacency, logits)
        ctx.adjacency = adjacency
        ctx.save_for_backward(shares)
        return shares

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        (shares,), adjacency = ctx.saved_tensors, ctx.adjacency
        if torch.is_grad_enabled():  # a second derivative is wanted
            return None, shares * (
                grad - at_targets(adjacency, segment_sum(adjacency, shares * grad))
            )
        return None, primitive("softmax_gradient", adjacency, shares, grad)
