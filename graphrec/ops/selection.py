"""Choosing the highest of some positive values inside a kernel."""

import numpy as np

from graphrec.ops.jit import helper


@helper
def cut(values: np.ndarray, keep: int) -> tuple[np.float32, int]:
    """A value that ``keep`` of the positive ones reach, and how many of its equals are kept."""
    if len(values) <= keep:
        return np.float32(0), 0
    # Positive floats order as their bits do, so the cut can be found one bit at a time.
    bits, found = values.view(np.int32), np.int32(0)
    for bit in range(30, -1, -1):
        trial, reached = np.int32(found | (1 << bit)), np.int32(0)
        for at in range(len(bits)):
            reached = np.int32(reached + (bits[at] >= trial))
        if reached >= keep:
            found = trial
        if reached == keep:
            break
    for at in range(len(bits)):
        keep -= bits[at] > found
    return np.int32(found).view(np.float32), keep if found else 0


@helper
def keep_highest(nodes: np.ndarray, values: np.ndarray, keep: int) -> int:
    """Move the ``keep`` highest positive values, and their nodes, to the front. Their number."""
    (lowest, ties_left), count = cut(values, keep), 0
    for at in range(len(values)):
        node, value = nodes[at], values[at]
        ties_left -= value == lowest
        nodes[count], values[count] = node, value
        count += (value > lowest) | ((value == lowest) & (ties_left >= 0))
    return count
