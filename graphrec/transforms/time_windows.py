from dataclasses import dataclass

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.transforms import BaseTransform

from graphrec.data import ITEM_WINDOW, USER_WINDOW
from graphrec.data.timeline import Timeline
from graphrec.errors import require_count
from graphrec.tables.times import Moment, to_moment


@dataclass
class TimeWindows(BaseTransform):
    """Adds the recent events of users and of items, as edges with the ``step`` they fall in.

    ``("item", "in_window", "user")`` and ``("user", "in_window", "item")`` hold the events of the
    ``steps`` bins that end at ``at``, with their ``rating``. Step 0 is the oldest. An event at
    ``at`` or later is in no window, and an empty bin costs nothing.

    Args:
        user_width: The seconds in a bin of a user's window.
        item_width: The seconds in a bin of an item's window.
        steps: The number of bins in a window.
        at: The moment at which the windows end. By default, just after the last event.
    """

    user_width: int
    item_width: int
    steps: int = 4
    at: Moment | None = None

    def __post_init__(self) -> None:
        for name in "user_width", "item_width", "steps":
            require_count(name, getattr(self, name))

    def forward(self, graph: HeteroData) -> HeteroData:
        timeline = Timeline.of(graph)
        moment = timeline.end if self.at is None else to_moment(self.at, timeline.end)
        for edge_type in USER_WINDOW, ITEM_WINDOW:
            edge_index, step, rating = self.window(timeline, moment, edge_type[2])
            graph[edge_type].update({"edge_index": edge_index, "step": step, "rating": rating})
        return graph

    def window(self, timeline: Timeline, moment: int, side: str) -> tuple[Tensor, Tensor, Tensor]:
        """The edges into the ``"user"`` or ``"item"`` side, their steps and their ratings."""
        width = self.user_width if side == "user" else self.item_width
        user, item, time, rating = timeline.before(moment, self.steps * width)
        edge_index = torch.stack([item, user] if side == "user" else [user, item])
        return edge_index, self.steps + (time - moment) // width, rating
