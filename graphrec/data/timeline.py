"""Events in the order of time."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data.events import order_keys
from graphrec.data.schema import RATES
from graphrec.errors import InputError
from graphrec.ops.sizes import totals
from graphrec.ops.sorting import sort_stably, taken

_WEEK = 7 * 86_400
_FEWEST_EVENTS = 20  # from which a pause can be called unusual


class _Events(NamedTuple):
    user: Tensor
    item: Tensor
    time: Tensor
    rating: Tensor  # 1 where there are none


class Timeline(_Events):
    """Events, oldest first. A user of -1 is unknown, and their event still counts for the item."""

    @classmethod
    def of(cls, graph: HeteroData) -> "Timeline":
        if "time" not in graph[RATES]:
            raise InputError("this needs a time column, and the interactions have none")
        (user, item), time = graph[RATES].edge_index, graph[RATES].time
        rating = graph[RATES].get("rating", torch.ones(len(time), device=time.device))
        return cls(user, item, time, rating).select(sort_stably(order_keys(graph))[1])

    @cached_property
    def clock(self) -> np.ndarray:
        """The times on the host, which can then cut at a moment without waiting for a GPU."""
        return self.time.cpu().numpy()

    @cached_property
    def end(self) -> int:
        """The moment just after the last event that is no stray.

        Strays, such as a row dated 9999, are at most a hundredth of the events. They come after a
        pause of over a week that is longer than the tenth of the events before it took.
        """
        count = len(self.time)
        span = max(count // 10, _FEWEST_EVENTS)
        first = max(count - 1 - max(count // 100, 1), span)
        tail = self.clock[first:]
        if len(tail) > 1 and tail[-1] - tail[0] > _WEEK:
            usual = (tail - self.clock[first - span : count - span]).clip(min=_WEEK)
            if len(pauses := np.flatnonzero(np.diff(tail) > usual[:-1])):
                return int(tail[pauses[0]]) + 1
        return int(self.clock[-1]) + 1

    def select(self, chosen: Tensor | slice) -> "Timeline":
        if isinstance(chosen, slice) or chosen.dtype == torch.bool:
            return Timeline(*(part[chosen] for part in self))
        return Timeline(*(taken(part, chosen) for part in self))

    def before(self, moment: int, span: int | None = None) -> "Timeline":
        """The events strictly before ``moment``, and at most ``span`` seconds before it."""
        start = 0 if span is None else int(self.clock.searchsorted(moment - span))
        past = self.select(part := slice(start, int(self.clock.searchsorted(moment))))
        past.clock = self.clock[part]
        return past

    def joined(self, other: "Timeline") -> "Timeline":
        both = Timeline(*(torch.cat([a, b.to(a.device)]) for a, b in zip(self, other, strict=True)))
        return both.select(sort_stably(both.time)[1])

    def active(self, users: int) -> Tensor:
        """Whether each user has an event."""
        return totals(self.user + 1, users + 1)[1:] > 0

    def duration_of_newest(self, share: float) -> int:
        """The seconds in which that share of the events happened.

        Those of the very last moment are not counted, so a batch stamped then cannot make it zero.
        """
        earlier = self.before(self.end - 1).clock if len(self.time) else self.clock
        return self.end - int(earlier[int((1 - share) * len(earlier))]) if len(earlier) else 1

    def decayed_counts(self, moment: int, half_life: float, items: int) -> Tensor:
        """Each item's events before ``moment``, each halved for every half-life of its age."""
        past = self.before(moment)
        weight = ((past.time - moment) / half_life).clamp(min=-100).exp2()
        return totals(past.item, items, weight)
