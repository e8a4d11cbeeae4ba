"""Who and what a recommender has heard of."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data import RATES, TRUSTS, Ids, edges
from graphrec.ops import Rows


@dataclass(frozen=True)
class Catalogue:
    """Raw ids, and what each user has seen.

    The model's own users and items come first, at the model's indices. After them come those it
    was not trained on, who appear only in validation events, in ratings that are not likes, or in
    trust that it does not read.
    """

    users: Ids
    items: Ids
    seen: Rows  # has a last, empty row, which the index -1 of a stranger reaches
    trained_on: Tensor  # each user's number of training interactions, and a last 0

    @classmethod
    def of(cls, trained: HeteroData, *seen: HeteroData) -> "Catalogue":
        """For a model with the nodes of ``trained``, whose users have seen the events given."""
        ids = [Ids(trained[kind].raw_id) for kind in ("user", "item")]
        ends: list[list[Tensor]] = [[], []]
        for graph in seen:
            for side, kind in enumerate(("user", "item")):
                raw, end = graph[kind].raw_id, graph[RATES].edge_index[side]
                ids[side] = ids[side].extended(raw[end.bincount(minlength=len(raw)).numpy() > 0])
                ends[side].append(ids[side].find(raw)[end])
            tied = edges(graph, TRUSTS).flatten().bincount(minlength=graph["user"].num_nodes)
            ids[0] = ids[0].extended(graph["user"].raw_id[tied.numpy() > 0])
        rows = len(ids[0]) + 1
        return cls(
            ids[0],
            ids[1],
            Rows.from_pairs(torch.cat(ends[0]), torch.cat(ends[1]), rows),
            trained[RATES].edge_index[0].cpu().bincount(minlength=rows),
        )

    def seen_by(self, users: Tensor) -> Rows:
        return self.seen.select(users.where(users >= 0, len(self.users)))

    def locate(self, graph: HeteroData) -> tuple[Tensor, Tensor]:
        """The user and the item of each of another graph's interactions, or -1."""
        user, item = graph[RATES].edge_index
        return (
            self.users.find(graph["user"].raw_id)[user],
            self.items.find(graph["item"].raw_id)[item],
        )
