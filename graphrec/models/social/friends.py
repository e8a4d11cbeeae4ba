"""What the ranking models that attend over friends share."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import embedding
from torch_geometric.data import HeteroData

from graphrec.data import RATES, TRUSTS, edges
from graphrec.models.baselines.light_gcn import LightGCN
from graphrec.models.gradient import Batch
from graphrec.ops import Adjacency

_EDGES_AT_ONCE = 1 << 16


class FriendModel(LightGCN):
    """A user's vector passes through :attr:`social`, a layer over those whom they trust.

    A batch holds all the likes of its users, so each trust edge is visited once an epoch. With
    ``layers=0`` the vectors that go in are plain embeddings.
    """

    uses: ClassVar = (TRUSTS,)

    def prepare(self, graph: HeteroData) -> None:
        super().prepare(graph)
        self.trusted = Adjacency(edges(graph, TRUSTS), self.sizes.users).flipped.rows

    def batches(self, graph: HeteroData, rng: torch.Generator) -> Sequence[Tensor]:
        steps, user = len(super().batches(graph, rng)), graph[RATES].edge_index[0]
        turn = torch.randperm(self.sizes.users, generator=rng, device=rng.device)[user]
        step, order = (turn * steps // self.sizes.users).sort(stable=True)
        return order.split(step.unique_consecutive(return_counts=True)[1].tolist())

    def embed(self, users: Tensor, items: Tensor, batch: Batch | None) -> tuple[Tensor, Tensor]:
        nodes = self.nodes(batch)
        user, item = self.look_up(nodes, users, items)
        chunk = self.trusted.lengths[users].cumsum(0) // _EDGES_AT_ONCE
        sizes = chunk.unique_consecutive(return_counts=True)[1].tolist()
        parts = zip(users.split(sizes), user.split(sizes), strict=True)
        return torch.cat([self._hear(nodes, *part) for part in parts]), item

    def _hear(self, nodes: Tensor, users: Tensor, own: Tensor) -> Tensor:
        lists = self.trusted.select(users)
        friends, source = lists.columns.unique(return_inverse=True)
        ties = Adjacency(torch.stack([source, lists.owners()]), (len(friends), len(users)))
        return self.get_submodule("social")((embedding(friends, nodes), own), ties)
