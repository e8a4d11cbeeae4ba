"""Sending one user's messages along every path."""

import numpy as np

from graphrec.ops.jit import helper
from graphrec.ops.paths.layout import BEST, MEET, SEND, START, Program, Signals, Workspace
from graphrec.ops.selection import keep_highest
from graphrec.ops.simd import prefetch

_TINY = np.float32(1e-30)  # so that a node that has been reached has a sum of squares


@helper
def follow(program: Program, signals: Signals, user: int, work: Workspace) -> None:
    """Run the steps that do not depend on the candidates."""
    for step in range(len(program.operation)):
        operation, source = program.operation[step], program.source[step]
        operand, count = program.operand[step, 0], 0
        if operation == START:
            first, last = signals.spans[source, 0, user], signals.spans[source, 1, user]
            for count in range(1, last - first + 1):
                value = signals.values[first + count - 1]
                work.nodes[step, count - 1] = signals.nodes[first + count - 1]
                work.sums[step, count - 1], work.squares[step, count - 1] = value, value * value
        elif operation == SEND:
            count = _send(program, program.ptr[operand:], source, step, work)
        elif operation == BEST:
            count = _best(program, source, step, work)
        elif operation == MEET:
            count = _meet(operand, source, step, work)
        work.counts[step] = count


@helper
def spread_out(step: int, work: Workspace, factor: float) -> None:
    """Write a step's sums to the accumulator. A ``factor`` of 0 clears them again."""
    nodes, sums, accumulator = work.nodes[step], work.sums[step], work.accumulator
    for at in range(work.counts[step]):
        accumulator[nodes[at], 0] = factor * sums[at]


@helper
def _send(program: Program, ptr: np.ndarray, source: int, step: int, work: Workspace) -> int:
    senders, signal = work.nodes[source, : work.counts[source]], work.sums[source]
    columns, values, accumulator = program.columns, program.values, work.accumulator.reshape(-1)
    reached, count, one = work.nodes[step], np.uint64(0), np.uint64(1)
    for at in range(len(senders)):
        if at + 2 < len(senders):  # rows lie anywhere in memory
            for ahead in range(ptr[senders[at + 2]], ptr[senders[at + 2] + 1], 16):
                prefetch(columns, (ahead,))
                prefetch(values, (ahead,))
        x = signal[at]
        for entry in range(np.uint64(ptr[senders[at]]), np.uint64(ptr[senders[at] + 1])):
            reached[count] = node = columns[entry]
            place, message = np.uint64(node) << one, x * values[entry]
            before = accumulator[place + one]
            count += np.uint64(before == 0)
            accumulator[place] += message
            accumulator[place + one] = before + max(message * message, _TINY)
    sums, squares = work.sums[step], work.squares[step]
    for at in range(np.int64(count)):
        place = np.uint64(reached[at]) << one
        sums[at], squares[at] = accumulator[place], accumulator[place + one]
        accumulator[place] = accumulator[place + one] = 0
    return int(np.int64(count))


@helper
def _best(program: Program, source: int, step: int, work: Workspace) -> int:
    count, nodes, sums = work.counts[source], work.nodes[step], work.sums[step]
    senders, signal = work.nodes[source], work.sums[source]
    for at in range(count):
        nodes[at], sums[at] = senders[at], signal[at]
    if program.on_items[step]:
        slot = work.slot
        for at in range(count):
            sums[at] *= slot[nodes[at]] == 0
    count = keep_highest(nodes, sums[:count], program.size[step])
    for at in range(count):
        sums[at] **= program.operand[step, 0]
    return count


@helper
def _meet(other: int, source: int, step: int, work: Workspace) -> int:
    spread_out(other, work, 1.0)
    count = 0
    for at in range(work.counts[source]):
        work.nodes[step, count] = node = work.nodes[source, at]
        work.sums[step, count] = product = work.sums[source, at] * work.accumulator[node, 0]
        count += product > 0
    spread_out(other, work, 0.0)
    return count
