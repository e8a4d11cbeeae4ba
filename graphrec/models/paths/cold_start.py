"""How far back the list for a user without edges should look."""

import numpy as np
from torch_geometric.data import HeteroData

from graphrec.data.timeline import Timeline
from graphrec.serving.paths.popularity import HALF_LIVES, fading_counts, lately

_CUTS = np.arange(0.9, 0.55, -0.04)  # each is followed by a tenth of the events
_MOST_EVENTS = 500_000
_DISCOUNTS = 1 / np.log2(np.arange(10) + 2)


def best_memory(graph: HeteroData) -> int:
    """The place in ``HALF_LIVES`` whose list has the best NDCG for those who came after some cuts.

    All such users get one list, so a cut is a single example: far too few for the ranker.
    """
    user, item, time, _ = (each.numpy() for each in Timeline.of(graph))
    stride = len(user) // _MOST_EVENTS + 1
    user, item, time = (each[user % stride == 0] for each in (user, item, time))
    items, figures = graph["item"].num_nodes, np.zeros(len(HALF_LIVES))
    for share in _CUTS if len(time) else ():
        cut = time.searchsorted(time[int(share * len(time))])
        later = slice(cut, int((share + 0.1) * len(time)))
        ideal = _DISCOUNTS.cumsum()[np.bincount(user[later]).clip(1, 10) - 1]
        # Those who had come before count a little, since there may be no others.
        weight = np.where(np.isin(user[later], user[:cut]), 0.1, 1) / ideal[user[later]]
        gains = np.bincount(item[later], weight, items) / (weight.sum() or 1)
        counts = fading_counts(item[:cut], time[:cut], items)
        for memory in range(len(figures)):
            best = np.argsort(-lately(counts, memory))[:10]
            figures[memory] += gains[best] @ _DISCOUNTS[: len(best)]
    return int(figures.argmax())
