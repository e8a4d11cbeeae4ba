"""A graph's edges as SciPy matrices, scaled by degree and with their hubs thinned."""

import numpy as np
from scipy.sparse import csr_array
from torch_geometric.data import HeteroData

from graphrec.data import EdgeType
from graphrec.ops.csr import Csr
from graphrec.serving.paths.popularity import untied


def matrix_of(graph: HeteroData, edge_type: EdgeType, weighted: bool = False) -> csr_array:
    """From sources to targets. An edge counts 1, or the root of its weight."""
    store, shape = graph[edge_type], [graph[kind].num_nodes for kind in edge_type[::2]]
    weight = np.ones(store.edge_index.shape[1], np.float32)
    if weighted and "weight" in store:
        weight = store.weight.numpy()
    matrix = csr_array((weight, tuple(store.edge_index.numpy().astype(np.int32))), shape)
    matrix.eliminate_zeros()
    return matrix.sqrt() if weighted else matrix.sign()


def flipped(matrix: csr_array) -> csr_array:
    return matrix.T.tocsr()


def degrees(matrix: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The entries in each row and in each column."""
    counts = np.diff(matrix.indptr), np.bincount(matrix.indices, minlength=matrix.shape[1])
    return counts[0].astype(np.float32), counts[1].astype(np.float32)


def scaled(matrix: csr_array, rows: float, columns: float) -> csr_array:
    """Divided by these powers of the degrees of an entry's row and of its column."""
    row, column = (each.clip(1) for each in degrees(matrix))
    return times(matrix, row**-rows, column**-columns * untied(len(column)))


def times(matrix: csr_array, rows: np.ndarray | None, columns: np.ndarray | None) -> csr_array:
    """With each row and each column multiplied by its factor."""
    values = matrix.data
    if rows is not None:
        values = values * rows.repeat(np.diff(matrix.indptr))
    if columns is not None:
        values = values * columns[matrix.indices]
    return csr_array((values.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)


def thinned(matrix: csr_array, most: int) -> csr_array:
    """A longer row keeps ``most`` entries, evenly spaced, which then speak for the rest."""
    rows = Csr(matrix.indptr.astype(np.int64), matrix.indices)
    if (lengths := rows.lengths).max(initial=0) <= most:
        return matrix
    kept = Csr(np.append(0, lengths.clip(max=most).cumsum()), rows.columns)
    kept = kept._replace(columns=np.empty(kept.ptr[-1]))
    row, stride = kept.owners(), (lengths / most).clip(1)
    # Each row starts elsewhere, or all would keep the same columns.
    phase = (untied(len(lengths))[row] - 1) * 999
    entries = rows.ptr[row] + ((kept.places() + phase) * stride[row]).astype(np.int64)
    values = (matrix.data[entries] * stride[row]).astype(np.float32)
    return csr_array((values, matrix.indices[entries], kept.ptr), matrix.shape)
