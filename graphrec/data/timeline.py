"""Events in the order of time."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data.events import time_keys
from graphrec.data.schema import RATES
from graphrec.errors import InputError
from graphrec.ops.sorting import sort_stably, taken

_WEEK = 7 * 86_400
_FEWEST_EVENTS = 20  # from which a pause can be called unusual


class Timeline(NamedTuple):
    """Events, oldest first. A user of -1 is unknown, and their event still counts for the item."""

    user: Tensor
    item: Tensor
    time: Tensor
    rating: Tensor  # 1 where there are none

    @classmethod
    def of(cls, graph: HeteroData) -> "Timeline":
        if "time" not in graph[RATES]:
            raise InputError("this needs a time column, and the interactions have none")
        (user, item), time = graph[RATES].edge_index, graph[RATES].time
        rating = graph[RATES].get("rating", torch.ones(len(time), device=time.device))
        return cls(user, item, time, rating).select(sort_stably(time_keys(graph))[1])

    @property
    def end(self) -> int:
        """The moment just after the last event that is no stray.

        Strays, such as a row dated 9999, are at most a hundredth of the events. They come after a
        pause of over a week that is longer than the tenth of the events before it took.
        """
        count = len(self.time)
        span = max(count // 10, _FEWEST_EVENTS)
        first = max(count - 1 - max(count // 100, 1), span)
        tail = self.time[first:]
        if len(tail) > 1 and tail[-1] - tail[0] > _WEEK:
            usual = (tail - self.time[first - span : count - span]).clamp(min=_WEEK)
            if len(pauses := (tail.diff() > usual[:-1]).nonzero()):
                return int(tail[pauses[0]]) + 1
        return int(self.time[-1]) + 1

    def select(self, chosen: Tensor | slice) -> "Timeline":
        if isinstance(chosen, slice) or chosen.dtype == torch.bool:
            return Timeline(*(part[chosen] for part in self))
        return Timeline(*(taken(part, chosen) for part in self))

    def before(self, moment: int, span: int | None = None) -> "Timeline":
        """The events strictly before ``moment``, and at most ``span`` seconds before it."""
        start = 0 if span is None else int(torch.searchsorted(self.time, moment - span))
        return self.select(slice(start, int(torch.searchsorted(self.time, moment))))

    def joined(self, other: "Timeline") -> "Timeline":
        both = Timeline(*(torch.cat([a, b.to(a.device)]) for a, b in zip(self, other, strict=True)))
        return both.select(sort_stably(both.time)[1])

    def active(self, users: int) -> Tensor:
        """Whether each user has an event."""
        return (self.user + 1).bincount(minlength=users + 1)[1:] > 0

    def duration_of_newest(self, share: float) -> int:
        """The seconds in which that share of the events happened.

        Those of the very last moment are not counted, so a batch stamped then cannot make it zero.
        """
        earlier = self.before(self.end - 1).time if len(self.time) else self.time
        return self.end - int(earlier[int((1 - share) * len(earlier))]) if len(earlier) else 1

    def decayed_counts(self, moment: int, half_life: float, items: int) -> Tensor:
        """Each item's events before ``moment``, each halved for every half-life of its age."""
        past = self.before(moment)
        weight = ((past.time - moment) / half_life).clamp(min=-100).exp2()
        return past.item.bincount(weight, items).to(weight.dtype)
