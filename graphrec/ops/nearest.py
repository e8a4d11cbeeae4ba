"""Each vector's nearest others by cosine."""

import warnings

import torch
from scipy.cluster.vq import kmeans2
from torch import Tensor
from torch.nn.functional import normalize

from graphrec.ops.jit import array
from graphrec.ops.rows import Rows
from graphrec.ops.threads import SERIAL_BLAS
from graphrec.ops.top_k_tensors import top_k_dot

_CELL_SIZE = 500
_CLUSTERING_ROUNDS = 5


def nearest_neighbours(
    vectors: Tensor, k: int, *, among: Tensor | None = None, exact_up_to: int | None = 100_000
) -> Tensor:
    """For each row of ``vectors``, up to ``k`` other rows, nearest first and padded with -1.

    Args:
        vectors: ``[rows, width]``, compared by cosine.
        k: How many neighbours to find for each row.
        among: A mask of the rows that may be chosen.
        exact_up_to: With more candidates than this, they are clustered, and a row searches about
            a fifth of this number in the cells nearest to its own. ``None`` is always exact.

    Returns:
        ``[rows, min(k, candidates)]`` numbers of rows, on the CPU.
    """
    vectors = normalize(vectors.cpu().float())
    everyone = torch.arange(len(vectors))
    pool = everyone if among is None else everyone[among.cpu()]
    found = torch.full((len(vectors), min(k, len(pool))), -1)
    if exact_up_to is None or len(pool) <= exact_up_to:
        _search(vectors, everyone, pool, found)
        return found

    centres = _centres(vectors[pool])
    cell = _nearest_centre(vectors, centres)
    queries = Rows.from_pairs(cell, everyone, len(centres))
    members = Rows.from_pairs(cell[pool], pool, len(centres))
    _, nearby = top_k_dot(centres, centres, max(1, exact_up_to // (5 * _CELL_SIZE)))
    for rows, cells in zip(queries.columns.split(queries.lengths.tolist()), nearby, strict=True):
        _search(vectors, rows, members.select(cells).columns, found)
    return found


def _search(vectors: Tensor, rows: Tensor, pool: Tensor, found: Tensor) -> None:
    if not len(pool) or not len(rows):
        return
    pool = pool.sort().values
    own = torch.searchsorted(pool, rows).clamp(max=len(pool) - 1)
    in_pool = (pool[own] == rows).nonzero().flatten()
    itself = Rows.from_pairs(in_pool, own[in_pool], len(rows))
    _, best = top_k_dot(vectors[rows], vectors[pool], found.shape[1], exclude=itself)
    found[rows, : best.shape[1]] = pool[best].where(best >= 0, -1)


def _nearest_centre(vectors: Tensor, centres: Tensor) -> Tensor:
    return top_k_dot(vectors, centres, 1)[1].flatten()


def _centres(vectors: Tensor) -> Tensor:
    """k-means on an evenly spaced sample."""
    sample = array(vectors[:: _CELL_SIZE // 50].nan_to_num())
    with SERIAL_BLAS, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "One of the clusters is empty")  # it keeps its centre
        centres, _ = kmeans2(sample, sample[::50].copy(), _CLUSTERING_ROUNDS, minit="matrix")
    return normalize(torch.from_numpy(centres))
