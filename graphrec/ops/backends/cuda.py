"""Launching the Triton kernels. Each writes float32, which is then cast to the input's type."""

import torch
import triton
from torch import Tensor

from graphrec.ops.adjacency import Adjacency
from graphrec.ops.backends.plain import add as add
from graphrec.ops.backends.triton_kernels import dot_edges, reduce_chunks

_ENTRIES = 16
_MOST_COLUMNS = 64
_ELEMENTS = 2048  # in a block of dot_edges


def gather(adjacency: Adjacency, x: Tensor, weight: Tensor | None) -> Tensor:
    return _reduce(adjacency, x, weight).to(x.dtype)


def dot(adjacency: Adjacency, source: Tensor, target: Tensor) -> Tensor:
    _, heads, width = source.shape
    out = source.new_empty(len(adjacency), heads, dtype=torch.float32)
    columns = _block(width)
    if out.numel():
        with torch.cuda.device_of(out):
            dot_edges[(triton.cdiv(out.numel(), _ELEMENTS // columns),)](
                adjacency.source,
                adjacency.target,
                source.contiguous(),
                target.contiguous(),
                out,
                out.numel(),
                heads,
                width,
                PAIRS=_ELEMENTS // columns,
                COLUMNS=columns,
            )
    return out.to(source.dtype)


def softmax(adjacency: Adjacency, logits: Tensor) -> Tensor:
    highest = _by_target(adjacency, logits, maximum=True).nan_to_num(neginf=0.0)
    shares = (logits - highest[adjacency.target]).exp_()
    return shares.div_(_by_target(adjacency, shares).clamp(min=1)[adjacency.target]).to(
        logits.dtype
    )


def softmax_gradient(adjacency: Adjacency, shares: Tensor, grad: Tensor) -> Tensor:
    expected = _by_target(adjacency, shares.float() * grad)
    return (grad - expected[adjacency.target]).mul_(shares).to(shares.dtype)


def _block(width: int) -> int:
    return min(triton.next_power_of_2(width), _MOST_COLUMNS)


def _by_target(adjacency: Adjacency, values: Tensor, maximum: bool = False) -> Tensor:
    return _reduce(adjacency.incidence, values[:, None], None, maximum)[:, 0]


def _reduce(
    adjacency: Adjacency, x: Tensor, weight: Tensor | None, maximum: bool = False
) -> Tensor:
    """Long rows are reduced in chunks, and a second launch reduces the chunks."""
    _, heads, head_width = x.shape
    width, (chunks, joins) = heads * head_width, adjacency.chunks
    out = x.new_zeros(len(chunks) + len(joins), heads, head_width, dtype=torch.float32)
    kind = 2 if weight is not None else int(adjacency.weight is not None)
    weight = adjacency.row_weight if weight is None else weight.contiguous()
    passes = (chunks, x.contiguous(), True, kind), (joins, out, False, 0)
    for work, values, gathers, weights in passes:
        if len(work) and len(adjacency):
            with torch.cuda.device_of(out):
                reduce_chunks[(len(work), triton.cdiv(width, _block(width)))](
                    work,
                    adjacency.rows.columns,
                    adjacency.order,
                    values,
                    values if weight is None else weight,
                    out,
                    width,
                    head_width,
                    GATHERS=gathers,
                    WEIGHTS=weights,
                    MAXIMUM=maximum,
                    ENTRIES=_ENTRIES,
                    COLUMNS=_block(width),
                    num_warps=1 if width <= 32 else 2,
                )
    return out[: adjacency.size[1]]
