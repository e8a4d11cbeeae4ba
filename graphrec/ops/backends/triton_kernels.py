"""The Triton kernels. They use no atomics, so results repeat, and they accumulate in float32."""

import triton
import triton.language as tl


@triton.jit(do_not_specialize=["rows", "pieces"])
def reduce_rows(
    ptr: tl.tensor,
    columns: tl.tensor,
    order: tl.tensor,
    target: tl.tensor,
    x: tl.tensor,
    weight: tl.tensor,
    out: tl.tensor,
    partial: tl.tensor,
    rows: tl.int64,
    pieces: tl.int64,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    WEIGHTS: tl.constexpr,
    MAXIMUM: tl.constexpr,
    JOINS: tl.constexpr,
    PIECE: tl.constexpr,
    SLOTS: tl.constexpr,
    LANES: tl.constexpr,
    UNROLL: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Sum, or take the maximum of, the rows of ``x`` that each row's entries name.

    Degrees follow a power law, so a long row is cut wherever an entry's position is a multiple of
    ``PIECE``. That needs no schedule: a piece finds its row through its first edge. The first
    launch reduces each piece into ``partial``, and each row's own start into ``out``. The second,
    with ``JOINS``, has each long row's first piece add all of that row's pieces to ``out``.

    A slot is one of the ``LANES`` that share the entries of one head of a piece or a row.
    ``WEIGHTS`` is 0 for none, 1 for one to an entry, 2 for ``[edges, heads]`` through ``order``.
    """
    slot = tl.program_id(0).to(tl.int64) * SLOTS + tl.arange(0, SLOTS)
    segment, head, lane = slot // (HEADS * LANES), slot // LANES % HEADS, slot % LANES
    is_piece, is_there = segment < pieces, segment < pieces + rows
    edge = tl.load(order + segment * PIECE, is_piece, 0)
    row = tl.where(is_piece, tl.load(target + edge, is_piece, 0), segment - pieces)
    low, high = tl.load(ptr + row, is_there, 0), tl.load(ptr + row + 1, is_there, 0)
    is_long, first_piece = high - low > PIECE, (low + PIECE - 1) // PIECE
    if JOINS:
        is_there = is_long & (segment == first_piece)
        start, stop = segment, (high + PIECE - 1) // PIECE
    else:
        is_there = is_there & (is_long | (segment >= pieces))
        start = tl.where(is_piece, segment * PIECE, low)
        stop = tl.where(is_long, first_piece * PIECE, high)
        stop = tl.where(is_piece, tl.minimum(start + PIECE, high), stop)
    stop = tl.where(is_there, stop, start)

    column = (tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS))[None, :]
    own = out + (row * HEADS + head)[:, None] * WIDTH + column
    writes = (is_there & (lane == 0))[:, None] & (column < WIDTH)
    nothing: tl.constexpr = float("-inf") if MAXIMUM else 0.0
    result = tl.full((SLOTS, COLUMNS), nothing, tl.float32)
    if JOINS:
        result = tl.load(own, writes, nothing)
    for first in range(0, tl.max(stop - start).to(tl.int32), UNROLL * LANES):
        for step in tl.static_range(UNROLL):  # so that this many rows of x are on their way
            entry = start + first + step * LANES + lane
            inside = entry < stop
            source = entry if JOINS else tl.load(columns + entry, inside, 0)
            place = (source * HEADS + head)[:, None] * WIDTH + column
            values = tl.load(x + place, inside[:, None] & (column < WIDTH), nothing).to(tl.float32)
            if WEIGHTS == 2:
                entry = tl.load(order + entry, inside, 0) * HEADS + head
            if WEIGHTS != 0:
                values *= tl.load(weight + entry, inside, 0).to(tl.float32)[:, None]
            result = tl.maximum(result, values) if MAXIMUM else result + values
    if LANES > 1:
        by_lane = tl.reshape(result, (SLOTS // LANES, LANES, COLUMNS))
        joined = tl.max(by_lane, 1) if MAXIMUM else tl.sum(by_lane, 1)
        by_lane = tl.broadcast_to(joined[:, None, :], (SLOTS // LANES, LANES, COLUMNS))
        result = tl.reshape(by_lane, (SLOTS, COLUMNS))
    if JOINS:
        tl.store(own, result, writes)
    else:
        place = (segment * HEADS + head)[:, None] * WIDTH + column
        tl.store(partial + place, result, writes & is_piece[:, None])
        tl.store(own, result, writes & (segment >= pieces)[:, None])


@triton.jit(do_not_specialize=["pairs"])
def dot_edges(
    sources: tl.tensor,
    targets: tl.tensor,
    left: tl.tensor,
    right: tl.tensor,
    out: tl.tensor,
    pairs: tl.int64,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    PAIRS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """The dot products of a block of (edge, head) pairs. Degrees do not affect the balance."""
    pair = tl.program_id(0).to(tl.int64) * PAIRS + tl.arange(0, PAIRS)
    edge, head = pair // HEADS, pair % HEADS
    left_start = (tl.load(sources + edge, pair < pairs, 0) * HEADS + head) * WIDTH
    right_start = (tl.load(targets + edge, pair < pairs, 0) * HEADS + head) * WIDTH
    products = tl.zeros((PAIRS, COLUMNS), tl.float32)
    for first in range(0, WIDTH, COLUMNS):
        column = first + tl.arange(0, COLUMNS)
        inside = (pair < pairs)[:, None] & (column < WIDTH)[None, :]
        ours = tl.load(left + left_start[:, None] + column[None, :], inside, 0).to(tl.float32)
        theirs = tl.load(right + right_start[:, None] + column[None, :], inside, 0).to(tl.float32)
        products += ours * theirs
    tl.store(out + pair, tl.sum(products, 1), pair < pairs)
