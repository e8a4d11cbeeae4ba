"""Ranking metrics, for each user.

Each takes ``hits``, which marks the relevant places of each user's list (``[users, k]`` or
narrower, if there are fewer items), ``relevant``, each user's number of relevant items, and ``k``.
"""

from collections.abc import Callable

import numpy as np


def _ranks(hits: np.ndarray) -> np.ndarray:
    return np.arange(1, hits.shape[1] + 1)


def precision(hits: np.ndarray, relevant: np.ndarray, k: int) -> np.ndarray:
    """Hits over ``k``, even where the list is shorter."""
    return hits.sum(1) / k


def recall(hits: np.ndarray, relevant: np.ndarray, k: int) -> np.ndarray:
    """Hits over all relevant items."""
    return hits.sum(1) / relevant


def capped_recall(hits: np.ndarray, relevant: np.ndarray, k: int) -> np.ndarray:
    """Hits over ``min(relevant, k)``, as in SAMN, Mult-VAE and LensKit."""
    return recall(hits, np.minimum(relevant, k), k)


def hit_rate(hits: np.ndarray, relevant: np.ndarray, k: int) -> np.ndarray:
    """1 if there is any hit."""
    return hits.any(1).astype(float)


def ndcg(hits: np.ndarray, relevant: np.ndarray, k: int) -> np.ndarray:
    """Binary gains discounted by ``log2(rank + 1)``, over those of ``min(relevant, k)`` hits."""
    possible = np.minimum(relevant, k)
    discount = 1 / np.log2(np.arange(max(hits.shape[1], possible.max())) + 2)
    return hits @ discount[: hits.shape[1]] / discount.cumsum()[possible - 1]


def trec_average_precision(hits: np.ndarray, relevant: np.ndarray, k: int) -> np.ndarray:
    """The summed precision at each hit over all relevant items, as in trec_eval and ranx."""
    return (hits * hits.cumsum(1) / _ranks(hits)).sum(1) / relevant


def average_precision(hits: np.ndarray, relevant: np.ndarray, k: int) -> np.ndarray:
    """The summed precision at each hit over ``min(relevant, k)``, as in PyG and RecBole."""
    return trec_average_precision(hits, np.minimum(relevant, k), k)


def reciprocal_rank(hits: np.ndarray, relevant: np.ndarray, k: int) -> np.ndarray:
    """One over the rank of the first hit, or 0 if there is none within ``k``."""
    return (hits / _ranks(hits)).max(1, initial=0)


PER_USER: dict[str, Callable[[np.ndarray, np.ndarray, int], np.ndarray]] = {
    "precision": precision,
    "recall": recall,
    "capped_recall": capped_recall,
    "hr": hit_rate,
    "ndcg": ndcg,
    "map": average_precision,
    "trec_map": trec_average_precision,
    "mrr": reciprocal_rank,
}
