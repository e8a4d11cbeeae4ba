"""Sums over edges and products along them, with gradients and no edges-by-width tensor.

Node values are ``[nodes, width]`` or ``[nodes, heads, width]``, and the edge values that go with
them ``[edges]`` or ``[edges, heads]``. A target with no edge gets zeros.
"""

from typing import Any

import torch
from torch import Tensor

from graphrec.errors import InputError
from graphrec.ops.adjacency import Adjacency
from graphrec.ops.operation import edge_operation
from graphrec.ops.traced import as_adjacency, primitive


@edge_operation
def neighbour_sum(adjacency: Adjacency, x: Tensor, weight: Tensor | None = None) -> Tensor:
    r"""Each target's weighted sum of its sources' values: a sparse matrix product (SpMM).

    .. math:: y_i = \sum_{j \to i} w_{ji}\, x_j

    Args:
        adjacency: The edges. Their fixed weights, if they have any, multiply ``weight``.
        x: ``[sources, width]`` or ``[sources, heads, width]``.
        weight: ``[edges]`` or ``[edges, heads]``, which may need a gradient.

    Returns:
        ``[targets, width]`` or ``[targets, heads, width]``, with zeros for a target with no edge.
    """
    headed = _with_heads(adjacency, x, adjacency.size[0])
    if weight is not None:
        require_edge_values(adjacency, weight)
        if weight.dim() == 1:  # one weight for all heads
            headed, weight = headed.flatten(1)[:, None], weight[:, None]
        if weight.shape[1:] != headed.shape[1:2]:
            raise InputError(f"weight {list(weight.shape)} does not suit x {list(x.shape)}")
        weight = (weight if adjacency.weight is None else weight * adjacency.weight[:, None]).to(
            x.dtype
        )
    return _Gather.apply(adjacency, headed, weight).view(adjacency.size[1], *x.shape[1:])


def neighbour_mean(adjacency: Adjacency, x: Tensor, weight: Tensor | None = None) -> Tensor:
    r"""Each target's weighted mean of its sources' values.

    .. math:: y_i = \sum_{j \to i} w_{ji}\, x_j \Big/ \sum_{j \to i} w_{ji}

    Args:
        adjacency: The edges. Their fixed weights, if they have any, multiply ``weight``.
        x: ``[sources, width]`` or ``[sources, heads, width]``.
        weight: ``[edges]`` or ``[edges, heads]``, which may need a gradient.

    Returns:
        ``[targets, width]`` or ``[targets, heads, width]``, with zeros for a target with no edge.
    """
    adjacency = as_adjacency(adjacency)
    summed = neighbour_sum(adjacency, x, weight)
    if weight is None:
        total = adjacency.degree
    else:
        ones = x.new_ones(adjacency.size[0], *weight.shape[1:], 1)
        total = neighbour_sum(adjacency, ones, weight)
    total = total.where(total != 0, 1).reshape(*total.shape, *[1] * (x.dim() - total.dim()))
    return (summed / total).to(x.dtype)


@edge_operation
def diffuse(adjacency: Adjacency, x: Tensor, steps: int) -> Tensor:
    r"""The mean of ``x`` and of its repeated neighbour sums, as in LightGCN.

    .. math:: Y = \frac{1}{L + 1} \sum_{l=0}^{L} A^l X

    Args:
        adjacency: The edges among one set of nodes, whose fixed weights are :math:`A`.
        x: ``[nodes, width]`` or ``[nodes, heads, width]``.
        steps: The highest power, :math:`L`.

    Returns:
        A tensor of the shape of ``x``.
    """
    if adjacency.size[0] != adjacency.size[1]:
        raise InputError(f"diffusion needs one set of nodes, not {adjacency}")
    return _Diffuse.apply(adjacency, _with_heads(adjacency, x, adjacency.size[0]), steps).view(
        x.shape
    )


@edge_operation
def edge_dot(adjacency: Adjacency, source: Tensor, target: Tensor) -> Tensor:
    """For each edge, the dot product of its two ends' values: a sampled matrix product (SDDMM).

    Args:
        adjacency: The edges. Fixed weights play no part.
        source: ``[sources, width]`` or ``[sources, heads, width]``.
        target: The same for the targets.

    Returns:
        ``[edges]`` or ``[edges, heads]``.
    """
    _require_alike(source, target)
    ends = (
        _with_heads(adjacency, *each) for each in zip((source, target), adjacency.size, strict=True)
    )
    return _Dot.apply(adjacency, *ends).view(len(adjacency), *source.shape[1:-1])


@edge_operation
def edge_add(adjacency: Adjacency, source: Tensor, target: Tensor) -> Tensor:
    """For each edge, the sum of its two ends' values.

    Args:
        adjacency: The edges. Fixed weights play no part.
        source: ``[sources, ...]``.
        target: ``[targets, ...]``.

    Returns:
        ``[edges, ...]``.
    """
    _require_alike(source, target)
    flat = [end.reshape(len(end), end.shape[1:].numel()) for end in (source, target)]
    for end, rows in zip(flat, adjacency.size, strict=True):
        _with_heads(adjacency, end, rows)
    summed = _Add.apply(adjacency, *flat)
    return summed if source.dim() == 2 else summed.view(len(adjacency), *source.shape[1:])


@edge_operation
def segment_sum(adjacency: Adjacency, values: Tensor) -> Tensor:
    """Each target's sum of its edges' values: a scatter-add with no atomic additions.

    Args:
        adjacency: The edges. Fixed weights play no part.
        values: ``[edges, ...]``.

    Returns:
        ``[targets, ...]``.
    """
    require_edge_values(adjacency, values)
    return _SegmentSum.apply(adjacency, values)


def at_targets(adjacency: Adjacency, x: Tensor) -> Tensor:
    """``x[adjacency.target]``, with a gradient that needs no atomic additions.

    Args:
        adjacency: The edges. Give ``adjacency.flipped`` for the values at the sources.
        x: ``[targets, ...]``.

    Returns:
        ``[edges, ...]``.
    """
    if len(x) != adjacency.size[1]:
        raise InputError(f"x must have {adjacency.size[1]} rows, not {len(x)}")
    return _AtTargets.apply(as_adjacency(adjacency), x)


def require_edge_values(adjacency: Adjacency, values: Tensor) -> None:
    if values.shape[:1] != (len(adjacency),) or values.device != adjacency.device:
        raise InputError(
            f"expected values for {len(adjacency)} edges on {adjacency.device}, not "
            f"{list(values.shape)} on {values.device}"
        )


def _require_alike(source: Tensor, target: Tensor) -> None:
    if source.shape[1:] != target.shape[1:] or source.dtype != target.dtype:
        raise InputError(f"sources {source.shape} and targets {target.shape} must be alike")


def _with_heads(adjacency: Adjacency, x: Tensor, rows: int) -> Tensor:
    if x.dim() not in (2, 3) or len(x) != rows or 0 in x.shape[1:] or not x.is_floating_point():
        raise InputError(
            f"expected floats [{rows}, width] or [{rows}, heads, width], "
            f"not {x.dtype} {list(x.shape)}"
        )
    if x.device != adjacency.device:
        raise InputError(f"the values are on {x.device} and the edges on {adjacency.device}")
    return x if x.dim() == 3 else x.unsqueeze(1)


# Each gradient is another of these functions, over edges that are sorted only once.


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, adjacency: Adjacency, x: Tensor, weight: Tensor | None) -> Tensor:
        ctx.adjacency = adjacency
        ctx.save_for_backward(x if ctx.needs_input_grad[2] else None, weight)
        return primitive("gather", adjacency, x, weight)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), (_, of_x, of_weight) = ctx.saved_tensors, ctx.needs_input_grad
        grad = grad.contiguous()
        return (
            None,
            _Gather.apply(ctx.adjacency.flipped, grad, weight) if of_x else None,
            _Dot.apply(ctx.adjacency, x, grad) if of_weight else None,
        )


class _Dot(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, adjacency: Adjacency, source: Tensor, target: Tensor) -> Tensor:
        ctx.adjacency = adjacency
        ctx.save_for_backward(source, target)
        return primitive("dot", adjacency, source, target)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (source, target), (_, of_source, of_target) = ctx.saved_tensors, ctx.needs_input_grad
        return (
            None,
            _Gather.apply(ctx.adjacency.flipped, target, grad) if of_source else None,
            _Gather.apply(ctx.adjacency, source, grad) if of_target else None,
        )


class _Add(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, adjacency: Adjacency, source: Tensor, target: Tensor) -> Tensor:
        ctx.adjacency = adjacency
        return primitive("add", adjacency, source, target)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor]:
        return None, segment_sum(ctx.adjacency.flipped, grad), segment_sum(ctx.adjacency, grad)


class _Diffuse(torch.autograd.Function):
    """By Horner's rule, in place: it keeps nothing for the backward pass, which is its mirror."""

    @staticmethod
    def forward(ctx: Any, adjacency: Adjacency, x: Tensor, steps: int) -> Tensor:
        ctx.adjacency, ctx.steps = adjacency, steps
        result = x
        for _ in range(steps):
            result = primitive("gather", adjacency, result, None).add_(x)
        # Compiled by torch 2.11, a result that was written in place gets a gradient of zero.
        is_ours = steps and not torch.compiler.is_compiling()
        return result.div_(steps + 1) if is_ours else result / (steps + 1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, None]:
        return None, _Diffuse.apply(ctx.adjacency.flipped, grad.contiguous(), ctx.steps), None


class _SegmentSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, adjacency: Adjacency, values: Tensor) -> Tensor:
        ctx.adjacency = adjacency
        flat = values.reshape(len(values), 1, values.shape[1:].numel())
        summed = primitive("gather", adjacency.incidence, flat, None)
        return summed.view(adjacency.size[1], *values.shape[1:]).detach()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        return None, _AtTargets.apply(ctx.adjacency, grad)


class _AtTargets(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, adjacency: Adjacency, x: Tensor) -> Tensor:
        ctx.adjacency = adjacency
        return x.index_select(0, adjacency.target)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        return None, _SegmentSum.apply(ctx.adjacency, grad)
