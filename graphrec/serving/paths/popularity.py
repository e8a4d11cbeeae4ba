"""What is popular, ever or lately."""

import numpy as np

from graphrec.ops.paths.layout import UNREACHED
from graphrec.serving.trained_model import Arrays

# Ages are shares of all the events so far, which suits a busy shop and a quiet one alike.
HALF_LIVES = (0.0025, 0.01, 0.04, 0.16, 0.64)
TREND_FEATURES = len(HALF_LIVES) + 2
POPULAR, TRENDING = "popular", "trending"
_LISTED = 400


def untied(count: int) -> np.ndarray:
    """A factor just above 1 for each node. With it, rounding does not decide among equals."""
    return (1 + 1e-3 * (np.arange(count) * 0.6180339887498949 % 1)).astype(np.float32)


def popular(name: str, counts: np.ndarray) -> Arrays:
    """A list that proposes for everyone, and the order of the items that no path reaches."""
    counts = (counts.astype(np.float32) + np.float32(0.01)) * untied(len(counts))
    listed = np.argsort(-counts, kind="stable")[:_LISTED].astype(np.int32)
    popularity = counts * np.float32(UNREACHED / counts.max())
    return {f"listed.{name}": listed, f"counts.{name}": counts[listed], "popularity": popularity}


def fading_counts(item: np.ndarray, time: np.ndarray, items: int) -> np.ndarray:
    """``[half-lives, items]``, from events that are oldest first."""
    age = _ages(time)
    return np.stack([np.bincount(item, np.exp2(age / -each), items) for each in HALF_LIVES])


def lately(counts: np.ndarray, memory: int) -> np.ndarray:
    """The counts at one place in ``HALF_LIVES``, steadied by those beside it."""
    weights = 0.3 ** abs(np.arange(len(counts)) - memory) / HALF_LIVES
    return weights @ counts / weights[memory]


def trends(item: np.ndarray, time: np.ndarray, items: int) -> Arrays:
    """Each item's fading counts, and how old its first event and its last are."""
    counts, first, last = fading_counts(item, time, items), np.zeros(items), np.ones(items)
    np.maximum.at(first, item, age := _ages(time))
    np.minimum.at(last, item, age)
    features = np.log([*counts + 0.1, first + HALF_LIVES[0], last + HALF_LIVES[0]])
    state = {"trends": np.ascontiguousarray(features.T, np.float32), "fading": counts.astype("f4")}
    return state | popular(TRENDING, lately(counts, 2))


def _ages(time: np.ndarray) -> np.ndarray:
    return 1 - time.searchsorted(time, "right") / max(len(time), 1)
