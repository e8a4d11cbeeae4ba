"""myFM's Bayesian factorisation machines, with relation blocks as in its MovieLens examples."""

import contextlib
import io

import myfm
import numpy as np
from scipy import sparse
from torch_geometric.data import HeteroData

from graphrec.data import RATES, TRUSTS, edges

VARIANTS = ("plain", "who-rated-what", "trust", "trust, ordered probit")


def predict(
    train: HeteroData, test: HeteroData, variant: str, factors: int, seed: int, sweeps: int = 200
) -> np.ndarray:
    """Fit on ``train`` and predict the edges of ``test``, which has the same nodes."""
    users, items = train["user"].num_nodes, train["item"].num_nodes
    rated = train[RATES].edge_index.numpy()
    user_side, item_side = [sparse.identity(users)], [sparse.identity(items)]
    if variant != "plain":
        user_side.append(_bags(rated, (users, items)))
        item_side.append(_bags(rated[::-1], (items, users)))
    if variant.startswith("trust"):
        user_side.append(_bags(edges(train, TRUSTS).numpy(), (users, users)))
    sides = [sparse.hstack(side, format="csr") for side in (user_side, item_side)]

    def blocks(graph: HeteroData) -> list[myfm.RelationBlock]:
        pairs = graph[RATES].edge_index.numpy()
        present = (np.unique(end, return_inverse=True) for end in pairs)
        return [
            myfm.RelationBlock(row, side[nodes])
            for (nodes, row), side in zip(present, sides, strict=True)
        ]

    rating = train[RATES].rating.double().numpy()
    options = {
        "X_rel": blocks(train),
        "group_shapes": [part.shape[1] for part in user_side + item_side],
        "n_iter": sweeps,
    }
    with contextlib.redirect_stderr(io.StringIO()):  # its progress bar has no switch
        if variant.endswith("probit"):
            levels, level = np.unique(rating, return_inverse=True)
            model = myfm.MyFMOrderedProbit(factors, random_seed=seed).fit(None, level, **options)
            return model.predict_proba(None, blocks(test)) @ levels
        model = myfm.MyFMRegressor(factors, random_seed=seed).fit(None, rating, **options)
    return model.predict(None, blocks(test)).clip(rating.min(), rating.max())


def _bags(pairs: np.ndarray, shape: tuple[int, int]) -> sparse.csr_matrix:
    """Each row's columns, scaled to unit length."""
    degree = np.bincount(pairs[0], minlength=shape[0])
    return sparse.csr_matrix((degree[pairs[0]] ** -0.5, tuple(pairs)), shape)
