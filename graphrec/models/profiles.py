"""Users who are given by their edges alone."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data import RATES, TRUSTS, edges
from graphrec.data.timeline import Timeline
from graphrec.ops import Adjacency, Rows

FRIENDS_WORTH = 2.0  # in items, for a model that has not learnt how much friends tell


class Profiles(NamedTuple):
    """A row for each user: their items, oldest first, and those whom they trust."""

    items: Rows
    rating: Tensor  # for each entry of items; 1 where there are none
    friends: Rows

    @classmethod
    def of(cls, graph: HeteroData, later: Timeline | None = None) -> "Profiles":
        """Of every user of a graph, with any ``later`` events of theirs."""
        size, pairs = (graph["user"].num_nodes, graph["item"].num_nodes), graph[RATES].edge_index
        rating = graph[RATES].get("rating", torch.ones(pairs.shape[1], device=pairs.device))
        if "time" in graph[RATES]:
            events = Timeline.of(graph)
            if later is not None:
                events = events.joined(later.select(later.user >= 0))
            pairs, rating = torch.stack(events[:2]), events.rating
        by_user = Adjacency(pairs, size).flipped
        trusted = Adjacency(edges(graph, TRUSTS), size[0]).flipped.rows
        return cls(by_user.rows, rating[by_user.order], trusted)

    @property
    def size(self) -> int:
        return len(self.items.ptr) - 1

    def select(self, users: Tensor) -> "Profiles":
        lists, entries = self.items.locate(users)
        items = Rows(lists, self.items.columns[entries])
        return Profiles(items, self.rating[entries], self.friends.select(users))

    def keep(self, items: Tensor, friends: Tensor) -> "Profiles":
        """Only the entries that two masks keep."""
        return Profiles(self.items.keep(items), self.rating[items], self.friends.keep(friends))

    def with_friends_below(self, items: int) -> "Profiles":
        """Only the users with fewer items than this keep their friends."""
        needed = (self.items.lengths < items)[self.friends.owners()]
        return self._replace(friends=self.friends.keep(needed))

    def renumbered(self, users: Tensor, items: Tensor) -> "Profiles":
        """By other indices, without the nodes that are -1 there."""
        item, friend = items[self.items.columns], users[self.friends.columns]
        moved = Profiles(Rows(self.items.ptr, item), self.rating, Rows(self.friends.ptr, friend))
        return moved.keep(item >= 0, friend >= 0)

    def to(self, device: torch.device) -> "Profiles":
        items, friends = (Rows(*(part.to(device) for part in x)) for x in self[::2])
        return Profiles(items, self.rating.to(device), friends)

    def borrowing(self, likes: Rows, most: int | None = None) -> tuple[Rows, Tensor]:
        """Each user's items and their friends' ``likes``, with a weight for each entry.

        Their own weigh 1 each, and all the friends' together as much as ``FRIENDS_WORTH`` do. Given
        ``most``, a user borrows that many at most.
        """
        lent = likes.select(self.friends.columns)
        borrowed = Rows(lent.ptr[self.friends.ptr], lent.columns)
        if most is not None:
            row, place = borrowed.owners(), borrowed.places()
            borrowed = borrowed.keep(
                place % (borrowed.lengths[row] + most - 1).div(most).long() == 0
            )
        row, order = torch.cat([self.items.owners(), borrowed.owners()]).sort(stable=True)
        share = FRIENDS_WORTH / borrowed.lengths[borrowed.owners()]
        weight = torch.cat([torch.ones_like(self.rating), share])
        columns = torch.cat([self.items.columns, borrowed.columns])
        return Rows(self.items.ptr + borrowed.ptr, columns[order]), weight[order]
