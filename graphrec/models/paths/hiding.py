"""Examples for the ranker: edges that are hidden as the future is."""

from collections.abc import Iterator
from copy import copy
from typing import NamedTuple

import numpy as np
import torch
from torch_geometric.data import HeteroData

from graphrec.data import RATES
from graphrec.data.events import order_keys, select_events
from graphrec.data.schema import attributes_of
from graphrec.data.splits import Cut
from graphrec.ops.csr import Csr
from graphrec.ops.sorting import sort_stably
from graphrec.serving.paths.histories import Histories
from graphrec.serving.trained_model import Arrays

_PARTS, _RANDOM_FOLDS = 8, 4  # a fold hides one part; more folds of the same users teach no more
_TIME_SHARE, _TIME_STEP = 0.1, 0.05  # of the events: hidden by a cut, and between two cuts
_GROUPS, _MOST_LAST = 3, 6  # of users who take turns, and of each one's items
_MOST_LISTS = 100_000  # whose histories a fold holds


class Fold(NamedTuple):
    """The edges from which tables may be built, and lists whose items are not among them.

    Attributes:
        users: Whose each list is.
        wanted: Each list's hidden items.
        later: Hidden likes that come before a list's own, which it may read as history. Their
            ``user`` is the list.
    """

    graph: HeteroData
    users: np.ndarray
    wanted: Csr
    later: Arrays | None = None

    def histories(self, state: Arrays) -> Histories:
        """Of each list, from the state that was derived from :attr:`graph`."""
        histories = Histories.of(state).select(self.users)
        return histories if self.later is None else histories.followed_by(self.later)


def folds(graph: HeteroData, cut: Cut, rng: np.random.Generator) -> Iterator[Fold]:
    """Each has its lists in a random order, and leaves some edge visible."""
    for fold in {"random": _at_random, "time": _in_time, "last": _last}[cut](graph, rng):
        if len(fold.users) and fold.graph[RATES].num_edges:
            yield fold


def _at_random(graph: HeteroData, rng: np.random.Generator) -> Iterator[Fold]:
    number = torch.from_numpy(rng.permutation(graph[RATES].num_edges) % _PARTS)
    for at in range(_RANDOM_FOLDS):
        yield _fold(select_events(graph, number != at), graph, number == at, rng)


def _in_time(graph: HeteroData, rng: np.random.Generator) -> Iterator[Fold]:
    time = graph[RATES].time
    ordered, cuts = sort_stably(time)[0], set()
    for end in np.arange(1, 0.55, -_TIME_STEP):
        moment, last = (int(ordered[int(x * (len(time) - 1))]) for x in (end - _TIME_SHARE, end))
        if moment not in cuts:
            cuts.add(moment)
            yield _fold(_before(graph, moment), graph, (time >= moment) & (time <= last), rng)


def _last(graph: HeteroData, rng: np.random.Generator) -> Iterator[Fold]:
    """A fold hides the last few items of some users, and each of those items makes a list."""
    order = sort_stably(order_keys(graph))[1]
    events = select_events(graph, order[sort_stably(graph[RATES].edge_index[0, order])[1]])
    user = events[RATES].edge_index[0].numpy()
    counts = np.bincount(user)
    place, length = Csr(np.append(0, counts.cumsum()), user).places(), counts[user]
    visible = length - np.minimum(length // 2, _MOST_LAST)
    group = (rng.permutation(len(counts)) % _GROUPS)[user]
    columns = {name: x.numpy() for name, x in events[RATES].items() if name != "edge_index"}
    columns["item"] = events[RATES].edge_index[1].numpy()
    for number in range(_GROUPS):
        is_hidden = (group == number) & (place >= visible)
        rows = rng.permutation(np.flatnonzero(is_hidden))[:_MOST_LISTS]
        ahead = place[rows] - visible[rows]
        between = Csr(np.append(0, ahead.cumsum()), np.empty(ahead.sum()))
        earlier = (rows - ahead)[between.owners()] + between.places()
        later = {name: x[earlier] for name, x in columns.items()} | {"user": between.owners()}
        wanted = Csr(np.arange(len(rows) + 1), columns["item"][rows])
        yield Fold(select_events(events, torch.from_numpy(~is_hidden)), user[rows], wanted, later)


def _fold(
    visible: HeteroData, graph: HeteroData, hidden: torch.Tensor, rng: np.random.Generator
) -> Fold:
    user, item = graph[RATES].edge_index[:, hidden].numpy()
    users = rng.permutation(np.unique(user))
    return Fold(visible, users, Csr.from_pairs(user, item, graph["user"].num_nodes).select(users))


def _before(graph: HeteroData, moment: int) -> HeteroData:
    """Without the later edges of any type that has times."""
    past = copy(graph)
    for edge_type, time in graph.collect("time").items():
        for name in {"edge_index", *attributes_of(edge_type)} & set(graph[edge_type]):
            past[edge_type][name] = graph[edge_type][name][..., time < moment]
    return past
