"""The Triton kernels. They use no atomics, so results repeat, and they accumulate in float32."""

import triton
import triton.language as tl


@triton.jit
def reduce_chunks(
    chunks: tl.tensor,
    columns: tl.tensor,
    order: tl.tensor,
    x: tl.tensor,
    weight: tl.tensor,
    out: tl.tensor,
    width: tl.int32,
    head_width: tl.int32,
    GATHERS: tl.constexpr,
    WEIGHTS: tl.constexpr,
    MAXIMUM: tl.constexpr,
    ENTRIES: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Sum, or take the maximum of, one chunk's rows of ``x`` in one block of columns.

    ``WEIGHTS`` is 0 for none, 1 for one to an entry, 2 for ``[edges, heads]`` through ``order``.
    """
    chunk = chunks + 3 * tl.program_id(0).to(tl.int64)
    start, stop, slot = tl.load(chunk), tl.load(chunk + 1), tl.load(chunk + 2)
    column = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    if MAXIMUM:
        result = tl.full((ENTRIES, COLUMNS), float("-inf"), tl.float32)
    else:
        result = tl.zeros((ENTRIES, COLUMNS), tl.float32)
    for first in range(start, stop, ENTRIES):
        entry = first + tl.arange(0, ENTRIES).to(tl.int64)
        inside = (entry < stop)[:, None] & (column < width)[None, :]
        row = tl.load(columns + entry, entry < stop, 0) if GATHERS else entry
        values = tl.load(x + row[:, None] * width + column[None, :], inside, 0).to(tl.float32)
        if WEIGHTS == 1:
            values *= tl.load(weight + entry, entry < stop, 0).to(tl.float32)[:, None]
        if WEIGHTS == 2:
            edge = tl.load(order + entry, entry < stop, 0)
            place = edge[:, None] * (width // head_width) + (column // head_width)[None, :]
            values *= tl.load(weight + place, inside, 0).to(tl.float32)
        if MAXIMUM:
            result = tl.where(inside, tl.maximum(result, values), result)
        else:
            result += values
    reduced = tl.max(result, 0) if MAXIMUM else tl.sum(result, 0)
    tl.store(out + slot * width + column, reduced, column < width)


@triton.jit
def dot_edges(
    sources: tl.tensor,
    targets: tl.tensor,
    left: tl.tensor,
    right: tl.tensor,
    out: tl.tensor,
    pairs: tl.int64,
    heads: tl.int32,
    width: tl.int32,
    PAIRS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """The dot products of a block of (edge, head) pairs. Degrees do not affect the balance."""
    pair = tl.program_id(0).to(tl.int64) * PAIRS + tl.arange(0, PAIRS)
    edge, head = pair // heads, pair % heads
    left_start = (tl.load(sources + edge, pair < pairs, 0) * heads + head) * width
    right_start = (tl.load(targets + edge, pair < pairs, 0) * heads + head) * width
    products = tl.zeros((PAIRS, COLUMNS), tl.float32)
    for first in range(0, width, COLUMNS):
        column = first + tl.arange(0, COLUMNS)
        inside = (pair < pairs)[:, None] & (column < width)[None, :]
        ours = tl.load(left + left_start[:, None] + column[None, :], inside, 0).to(tl.float32)
        theirs = tl.load(right + right_start[:, None] + column[None, :], inside, 0).to(tl.float32)
        products += ours * theirs
    tl.store(out + pair, tl.sum(products, 1), pair < pairs)
