"""Searching compressed sparse rows inside a kernel."""

import numpy as np

from graphrec.ops.jit import inlined


@inlined
def row_holds(ptr: np.ndarray, columns: np.ndarray, row: int, column: int) -> bool:
    """Whether a row, whose columns ascend, has ``column``."""
    low, high = ptr[row], ptr[row + 1]
    while low < high:
        middle = (low + high) // 2
        if columns[middle] < column:
            low = middle + 1
        else:
            high = middle
    return low < ptr[row + 1] and columns[low] == column
