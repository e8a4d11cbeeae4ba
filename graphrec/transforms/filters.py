"""Transforms that remove interactions. Nodes keep their indices."""

from dataclasses import dataclass

import torch
from torch_geometric.data import HeteroData
from torch_geometric.transforms import BaseTransform

from graphrec.data import RATES
from graphrec.data.events import group_by_pair, select_events
from graphrec.data.likes import like_threshold, select_likes
from graphrec.errors import require_count


@dataclass
class MinRating(BaseTransform):
    """Keeps the ratings of at least ``rating``.

    Unlike ``fit``'s ``min_rating``, it leaves no trace of the others, so they do not count as seen.

    Args:
        rating: The lowest rating to keep.
    """

    rating: float

    def forward(self, graph: HeteroData) -> HeteroData:
        return select_likes(graph, like_threshold(graph, self.rating))


@dataclass
class KCore(BaseTransform):
    """Keeps the largest part in which every user has ``k`` items and every item ``item_k`` users.

    A repeated pair counts once, and nodes keep their indices.

    Args:
        k: The fewest items of a user.
        item_k: The fewest users of an item. By default ``k``.
    """

    k: int
    item_k: int | None = None

    def __post_init__(self) -> None:
        require_count("k", self.k)
        require_count("item_k", self.k if self.item_k is None else self.item_k)

    def forward(self, graph: HeteroData) -> HeteroData:
        order, is_last = group_by_pair(graph)
        user, item = graph[RATES].edge_index[:, order[is_last]]
        while len(user):
            stays = (user.bincount() >= self.k)[user] & (
                item.bincount() >= (self.item_k or self.k)
            )[item]
            if stays.all():
                break
            user, item = user[stays], item[stays]
        every_user, every_item = graph[RATES].edge_index
        return select_events(
            graph, torch.isin(every_user, user.unique()) & torch.isin(every_item, item.unique())
        )
