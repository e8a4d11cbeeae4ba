"""The product of sparse rows and a dense table, on arrays."""

import numpy as np

from graphrec.ops.jit import kernel
from graphrec.ops.threads import spread


def csr_product(
    ptr: np.ndarray, columns: np.ndarray, weight: np.ndarray, table: np.ndarray
) -> np.ndarray:
    out = np.zeros((len(ptr) - 1, table.shape[1]), np.float32)
    ptr, columns = (np.ascontiguousarray(each, np.int64) for each in (ptr, columns))
    given = ptr, columns, weight, np.ascontiguousarray(table, np.float32), out
    spread(lambda start, stop: _add_rows(*given, start, stop), ptr, cost=5 + table.shape[1] / 8)
    return out


@kernel
def _add_rows(
    ptr: np.ndarray,
    columns: np.ndarray,
    weight: np.ndarray,
    table: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    for row in range(start, stop):
        total = out[row]
        for entry in range(ptr[row], ptr[row + 1]):
            source, share = table[columns[entry]], weight[entry]
            for at in range(len(total)):
                total[at] += share * source[at]
