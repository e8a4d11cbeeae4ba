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
    r"""The softmax over each target's edges.

    .. math:: \alpha_{ji} = \exp(e_{ji}) \Big/ \sum_{k \to i} \exp(e_{ki})

    Args:
        adjacency: The edges. Fixed weights play no part.
        logits: ``[edges, ...]``. An edge of ``-inf`` gets zero, even if its target has no other.

    Returns:
        A tensor of the shape of ``logits``.
    """
    require_edge_values(adjacency, logits)
    flat = logits.reshape(len(logits), logits.shape[1:].numel())
    return _Softmax.apply(adjacency, flat).view(logits.shape)


def additive_shares(
    adjacency: Adjacency, source: Tensor, target: Tensor, negative_slope: float = 0.2
) -> Tensor:
    r"""The attention coefficients of Velickovic et al., 2018, "Graph Attention Networks".

    .. math:: \alpha_{ji} = softmax_j(LeakyReLU(s_j + t_i))

    Args:
        adjacency: The edges, from :math:`j` to :math:`i`.
        source: :math:`s`, ``[sources, heads]``.
        target: :math:`t`, ``[targets, heads]``.
        negative_slope: The slope of the LeakyReLU below zero.

    Returns:
        ``[edges, heads]``.
    """
    logits = leaky_relu_(edge_add(adjacency, source, target), negative_slope)
    return segment_softmax(adjacency, logits)


def dot_shares(adjacency: Adjacency, key: Tensor, query: Tensor) -> Tensor:
    r"""The attention coefficients of Vaswani et al., 2017, "Attention Is All You Need", over edges.

    .. math:: \alpha_{ji} = softmax_j(k_j^\top q_i / \sqrt{width})

    Args:
        adjacency: The edges, from :math:`j` to :math:`i`.
        key: ``[sources, heads, width]``.
        query: ``[targets, heads, width]``.

    Returns:
        ``[edges, heads]``.
    """
    return segment_softmax(adjacency, edge_dot(adjacency, key, query * query.shape[-1] ** -0.5))


def additive_attention(
    adjacency: Adjacency, value: Tensor, source: Tensor, target: Tensor, negative_slope: float = 0.2
) -> Tensor:
    """Each target's sum of its sources' values, weighted by :func:`additive_shares`.

    Args:
        adjacency: The edges.
        value: ``[sources, heads, width]``.
        source: The sources' part of the logits, ``[sources, heads]``.
        target: The targets' part, ``[targets, heads]``.
        negative_slope: The slope of the LeakyReLU below zero.

    Returns:
        ``[targets, heads, width]``.
    """
    edges = as_adjacency(adjacency).by_target
    return neighbour_sum(edges, value, additive_shares(edges, source, target, negative_slope))


def dot_attention(adjacency: Adjacency, value: Tensor, key: Tensor, query: Tensor) -> Tensor:
    """Each target's sum of its sources' values, weighted by :func:`dot_shares`.

    Args:
        adjacency: The edges.
        value: ``[sources, heads, width]``.
        key: ``[sources, heads, key width]``.
        query: ``[targets, heads, key width]``.

    Returns:
        ``[targets, heads, width]``.
    """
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
