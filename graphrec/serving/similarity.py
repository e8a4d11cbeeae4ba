"""The users or items that are most alike."""

import numpy as np

from graphrec.ops.best import best_of_products, best_of_tiles
from graphrec.ops.csr import Csr
from graphrec.serving.scorers import Lists, Scorer


def most_alike(scorer: Scorer, likes: Csr, kind: str, nodes: np.ndarray, k: int) -> Lists:
    """By the cosine of the model's vectors. Without any, by that of who has what."""
    itself = Csr(np.arange(len(nodes) + 1), nodes)
    if (vectors := scorer.unit_vectors(kind)) is not None:
        return best_of_products(vectors[nodes], vectors, k, exclude=itself)
    from scipy.sparse import csr_array  # which a request with vectors need not wait for

    shape = len(likes.lengths), len(scorer.fallback.by_item)
    has = csr_array((np.ones(len(likes.columns), np.float32), likes.columns, likes.ptr), shape)
    has = has if kind == "user" else has.T.tocsr()
    scale = has.sum(1).clip(1) ** -0.5

    def cosines(rows: slice, _: slice) -> np.ndarray:
        found = (has @ has[nodes[rows]].T.toarray()).T * scale[nodes[rows], None] * scale
        return np.ascontiguousarray(np.where(found > 0, found, -np.inf))

    shape = len(nodes), len(scale)
    return best_of_tiles(cosines, shape, k, exclude=itself, tile_shape=(32, len(scale)))
