"""Launching the Triton kernels. Each writes float32, which is then cast to the input's type."""

from functools import cache

import torch
from torch import Tensor

from graphrec.ops.adjacency import Adjacency
from graphrec.ops.backends.plain import add as add
from graphrec.ops.backends.triton_kernels import dot_edges, reduce_rows

_PIECE = 128  # the most entries that one program reads in a row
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
            dot_edges[(-(-out.numel() * columns // _ELEMENTS),)](
                adjacency.source,
                adjacency.target,
                source.contiguous(),
                target.contiguous(),
                out,
                out.numel(),
                HEADS=heads,
                WIDTH=width,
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
    return min(1 << (width - 1).bit_length(), _MOST_COLUMNS)


def _by_target(adjacency: Adjacency, values: Tensor, maximum: bool = False) -> Tensor:
    return _reduce(adjacency.incidence, values[:, None], None, maximum)[:, 0]


def _reduce(
    adjacency: Adjacency, x: Tensor, weight: Tensor | None, maximum: bool = False
) -> Tensor:
    rows, pieces = adjacency.size[1], -(-len(adjacency) // _PIECE)
    if not (pieces and x.numel()):
        return x.new_zeros(rows, *x.shape[1:], dtype=torch.float32)
    out, partial = (x.new_empty(n, *x.shape[1:], dtype=torch.float32) for n in (rows, pieces))
    heads = 1 if weight is None else x.shape[1]
    width, x = x.shape[1] * x.shape[2] // heads, x.contiguous()
    kind = 2 if weight is not None else int(adjacency.weight is not None)
    weight = adjacency.row_weight if weight is None else weight.contiguous()
    edges = *adjacency.rows, adjacency.order, adjacency.target
    with torch.cuda.device_of(out):
        for joins, values, count in (False, x, rows), (True, partial, 0):
            shape = _program_shape(width, joins)
            slots = (pieces + count) * heads * shape["LANES"]
            reduce_rows[-(-slots // shape["SLOTS"]), -(-width // shape["COLUMNS"])](
                *edges,
                values,
                values if weight is None or joins else weight,
                out,
                partial,
                count,
                pieces,
                HEADS=heads,
                WIDTH=width,
                WEIGHTS=0 if joins else kind,
                MAXIMUM=maximum,
                JOINS=joins,
                PIECE=_PIECE,
                **shape,
                num_warps=1,
            )
    return out


@cache
def _program_shape(width: int, joins: bool) -> dict[str, int]:
    """A warp reads 128 numbers at a time: a few wide rows of ``x``, or many narrow ones."""
    columns = _block(width)
    slots = 128 // columns
    lanes = slots if joins else max(1, slots // 8)
    return {"SLOTS": slots, "LANES": lanes, "UNROLL": 8 if columns > 4 else 2, "COLUMNS": columns}
