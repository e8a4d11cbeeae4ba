"""What is popular, ever or lately."""

import numpy as np

from graphrec.ops.paths.layout import UNREACHED
from graphrec.serving.trained_model import Arrays

# Ages are shares of all the events so far, which suits a busy shop and a quiet one alike.
HALF_LIVES = (0.002, 0.01, 0.04, 0.2)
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


def trends(item: np.ndarray, time: np.ndarray, items: int) -> Arrays:
    """From events, oldest first: each item's fading counts, and how old its first and last are."""
    age = 1 - time.searchsorted(time, "right") / max(len(time), 1)
    counts = [np.bincount(item, np.exp2(age / -each), items) for each in HALF_LIVES]
    first, last = np.zeros(items), np.ones(items)
    np.maximum.at(first, item, age)
    np.minimum.at(last, item, age)
    features = [np.log(each + 0.1) for each in counts]
    features += [np.log(each + HALF_LIVES[0]) for each in (first, last)]
    lately = counts[1] + counts[2] / 4 + counts[3] / 100
    return {"trends": np.stack(features, 1, dtype=np.float32)} | popular(TRENDING, lately)
