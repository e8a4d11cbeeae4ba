"""What the ranking models that attend over friends share."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import embedding
from torch_geometric.data import HeteroData

from graphrec.data import RATES, TRUSTS, edges
from graphrec.models.base import State
from graphrec.models.baselines.light_gcn import LightGCN
from graphrec.models.gradient import Batch
from graphrec.models.profiles import Profiles
from graphrec.models.stand_in import guess_users, learn_users
from graphrec.ops import Adjacency, Rows
from graphrec.ops.sorting import numbered, sort_stably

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
        step, order = sort_stably(turn * steps // self.sizes.users)
        return order.split(step.unique_consecutive(return_counts=True)[1].tolist())

    def embed(self, users: Tensor, items: Tensor, batch: Batch | None) -> tuple[Tensor, Tensor]:
        lists = self.trusted.select(users)
        needed, place = numbered(torch.cat([users, lists.columns]))
        user, item = super().embed(needed, items, batch)
        own, lists = embedding(place[: len(users)], user), Rows(lists.ptr, place[len(users) :])
        return self._hear(user, lists, own), item

    def stand_in(self, graph: HeteroData, state: State, profiles: Profiles) -> State:
        """Only for what goes into :attr:`social`. Friends are heard by the layer itself."""
        users = torch.arange(self.sizes.users, device=self.device)
        own = super().embed(users, users[:0], None)[0].detach()
        alone = profiles.with_friends_below(0)
        return learn_users(alone, [own], self.vectors(state, "item"), None, False) | {"own": own}

    def users(self, state: State, stand_in: State, profiles: Profiles) -> State:
        alone, known = profiles.with_friends_below(1), stand_in["own"]
        own = guess_users(stand_in, alone, [known], self.vectors(state, "item"))
        return state | {"user": self.user_state(self._hear(known, profiles.friends, own))}

    def _hear(self, nodes: Tensor, lists: Rows, own: Tensor) -> Tensor:
        chunk, heard = lists.ptr[1:] // _EDGES_AT_ONCE, []
        sizes = chunk.unique_consecutive(return_counts=True)[1].tolist()
        rows = torch.arange(len(own), device=self.device)
        for part, x in zip(rows.split(sizes), own.split(sizes), strict=True):
            theirs = lists.select(part)
            friends, source = numbered(theirs.columns)
            ties = Adjacency(torch.stack([source, theirs.owners()]), (len(friends), len(x)))
            heard.append(self.get_submodule("social")((embedding(friends, nodes), x), ties))
        return torch.cat(heard)
