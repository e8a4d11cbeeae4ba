"""The top-k of :mod:`graphrec.ops.best`, for tensors on any device."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from graphrec.ops.best import Marks, best_of_products, best_of_tiles
from graphrec.ops.jit import array
from graphrec.ops.rows import Rows
from graphrec.ops.top_k_device import top_k_on_device

Tile = Callable[[slice, slice], Tensor]


def top_k(
    tile: Tile | Tensor,
    shape: Sequence[int],
    k: int,
    *,
    exclude: Rows | None = None,
    demote: Rows | None = None,
    tile_shape: tuple[int, int] = (256, 4096),
) -> tuple[Tensor, Tensor]:
    """The ``k`` highest scores of each row and their columns, best first, on the CPU.

    Equal scores go to the lower column. A short row ends in scores of ``-inf`` and columns of -1.

    Args:
        tile: Gives the scores for a slice of rows and a slice of columns, or is the matrix.
        shape: The size of the whole matrix.
        k: How many columns to choose for each row.
        exclude: For each row, ascending columns that may not be chosen.
        demote: For each row, ascending columns that lose every tie.
        tile_shape: The most rows and columns to ask for at once.

    Returns:
        Scores and columns, both ``[rows, min(k, columns)]``.
    """
    if isinstance(tile, Tensor) and not tile.is_cpu:
        return top_k_on_device(lambda rows: tile[rows].clone(), shape, k, exclude, demote)
    scores = (lambda *at: tile[at]) if isinstance(tile, Tensor) else tile
    found = best_of_tiles(
        lambda *at: array(scores(*at).float()),
        shape,
        k,
        exclude=_marks(exclude),
        demote=_marks(demote),
        tile_shape=tile_shape,
    )
    return _tensors(*found)


def top_k_dot(
    queries: Tensor,
    keys: Tensor,
    k: int,
    *,
    exclude: Rows | None = None,
    demote: Rows | None = None,
) -> tuple[Tensor, Tensor]:
    """:func:`top_k` of ``queries @ keys.T``: exact maximum inner product search.

    Args:
        queries: ``[rows, width]``, such as users' embeddings.
        keys: ``[columns, width]``, such as items' embeddings.
        k: How many keys to choose for each query.
        exclude: For each query, ascending keys that may not be chosen.
        demote: For each query, ascending keys that lose every tie.

    Returns:
        Scores and keys' numbers, both ``[rows, min(k, columns)]``.
    """
    if not queries.is_cpu:
        shape = len(queries), len(keys)
        return top_k_on_device(lambda rows: queries[rows] @ keys.T, shape, k, exclude, demote)
    left, right = array(queries.float()), array(keys.float())
    found = best_of_products(left, right, k, exclude=_marks(exclude), demote=_marks(demote))
    return _tensors(*found)


def _marks(rows: Rows | None) -> Marks | None:
    return None if rows is None else (array(rows.ptr), array(rows.columns))


def _tensors(scores: np.ndarray, columns: np.ndarray) -> tuple[Tensor, Tensor]:
    return torch.from_numpy(scores), torch.from_numpy(columns)
