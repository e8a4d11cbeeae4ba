from collections.abc import Sequence
from typing import Any

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn.functional import embedding, pad
from torch.nn.utils.rnn import PackedSequence
from torch_geometric.data import HeteroData

from graphrec.data import RATES, Sizes
from graphrec.data.events import order_keys
from graphrec.models.base import Model
from graphrec.models.export import as_factors
from graphrec.models.objectives import Batch, State
from graphrec.models.settings import Descent, Share
from graphrec.nn import bpr_loss, shared_softmax_loss, views
from graphrec.nn.functional import dropout, recurrent
from graphrec.ops import Rows
from graphrec.ops.rows import pointers
from graphrec.serving import Scorer
from graphrec.serving.profiles import Profiles

_USERS_AT_ONCE = 4096


class GRU4Rec(Model, settings=Descent):
    r"""A GRU over a user's items scores their next one (Hidasi et al., 2016).

    .. math:: s_{ui} = (W\, GRU(q_{i_1}, \dots, q_{i_n}))^\top q_i + b_i

    One pass over a sequence predicts every item in it. The negatives are the batch's other targets.

    Args:
        factors: The length of an item's embedding.
        hidden: The width of the GRU.
        length: The most items in a sequence. Longer histories are cut into several.
        pairwise: BPR, as published, in place of a softmax.
        negatives: The most distinct targets of a batch that serve as negatives.
        dropout: The share of the input that is dropped.
        item_bias: Whether :math:`b_i` is learnt, or left out.

    Shapes: a graph in, whose ``moment`` is by default its end; ``"user"`` and ``"item"`` out, each
    ``[nodes, factors + 1]`` with the bias.
    """

    needs_time = True
    batch_by = "sequence"
    published = {
        "pairwise": True,
        "hidden": 100,
        "negatives": 50,
        "method": "adagrad",
        "learning_rate": 0.05,
        "max_steps": None,
    }

    factors: PositiveInt = 64
    hidden: PositiveInt = 128
    length: PositiveInt = 50
    pairwise: bool = False
    negatives: PositiveInt = 1024
    dropout: Share = 0.3
    item_bias: bool = True
    learning_rate = 0.005
    batch_size = 256
    max_steps = 64

    def search_space(self) -> dict[str, Sequence[Any]]:
        return {**self.around("hidden", "learning_rate"), "dropout": [0.0, 0.15, 0.3, 0.5]}

    def build(self, sizes: Sizes) -> None:
        # The last row begins a history.
        self.item = nn.Parameter(0.05 * torch.randn(sizes.items + 1, self.factors))
        self.bias = nn.Parameter(torch.zeros(sizes.items, 1)) if self.item_bias else None
        self.reader = nn.GRU(self.factors, self.hidden)
        self.output = nn.Linear(self.hidden, self.factors)

    def prepare(self, graph: HeteroData) -> None:
        (user, item), time = graph[RATES].edge_index, order_keys(graph)
        order = torch.randperm(len(user), device=user.device)  # simultaneous events have no order
        order = order[time[order].argsort(stable=True)]
        order = order[user[order].argsort(stable=True)]
        place = (
            torch.arange(len(order), device=user.device)
            - pointers(user, self.sizes.users)[user[order]]
        )
        self.previous, self.place = torch.empty_like(user), torch.empty_like(user)
        self.previous[order] = item[order].roll(1).where(place > 0, self.sizes.items)
        self.place[order] = place % self.length
        self.turn = order.argsort()
        self.batch_key = ((self.place[order] == 0).cumsum(0) - 1)[self.turn]  # its sequence
        self.frequency = item.bincount(minlength=self.sizes.items) / len(item)
        if self.bias is not None and not self.pairwise:  # a softmax then starts as popularity
            self.bias.copy_(views.log_popularity(graph)[:, None])

    def loss(self, graph: HeteroData, batch: Batch) -> Tensor:
        edges = batch.edges[self.turn[batch.edges].argsort()]
        user = self._read(Rows(_pointers_of(self.place[edges]), self.previous[edges]))
        targets, items = graph[RATES].edge_index[1][edges], views.seeds(graph, "item")
        others = items[torch.randperm(len(items), device=items.device)[: self.negatives]]
        liked, other = self._items(torch.cat([targets, others])).split([len(user), len(others)])
        positive, logits = (user * liked).sum(1), user @ other.T
        if self.pairwise:
            return bpr_loss(positive, logits)
        # Popular items are in more batches, which the softmax corrects for.
        expected = -torch.expm1(-len(user) * self.frequency[others]) * len(others) / len(items)
        rows = torch.arange(len(user), device=user.device)
        return shared_softmax_loss(positive, logits, rows, expected)

    def forward(self, graph: HeteroData) -> State:
        past, _ = views.past(graph)
        known = past.select(past.user >= 0)
        user = self._users(known.user, known.item, self.sizes.users)
        return {"user": user, "item": self._items(views.seeds(graph, "item"))}

    def fold_in(self, state: State, profiles: Profiles) -> State:
        """The GRU reads a newcomer's items. One who has only friends keeps their friends' mean."""
        items = Rows.of(profiles.items, self.item.device)
        user = self._users(items.owners(), items.columns, profiles.size)
        by_friends = (profiles.items.lengths == 0) & (profiles.friends.lengths > 0)
        return {"user": state["user"].where(user.new_tensor(by_friends).bool()[:, None], user)}

    def export(self, graph: HeteroData) -> Scorer:
        return as_factors(self, graph, embedding=("", None, self.factors))

    def _items(self, items: Tensor) -> Tensor:
        tables = [self.item] if self.bias is None else [self.item, self.bias]
        return torch.cat([embedding(items, table) for table in tables], 1)

    def _users(self, user: Tensor, item: Tensor, users: int) -> Tensor:
        """Each user's vector after the last of their events, which are given oldest first."""
        everyone = torch.arange(users, device=user.device)
        user, order = torch.cat([everyone, user]).sort(stable=True)
        item = torch.cat([torch.full_like(everyone, self.sizes.items), item])[order]
        from_end = pointers(user, users)[user + 1] - torch.arange(len(user), device=user.device)
        is_recent = from_end <= self.length
        recent = Rows(pointers(user[is_recent], users), item[is_recent])
        parts = (recent.select(part) for part in everyone.split(_USERS_AT_ONCE))
        return torch.cat([self._read(part)[part.ptr[1:] - 1] for part in parts])

    def _read(self, sequences: Rows) -> Tensor:
        """The user's vector after each entry. Packing by hand leaves no padding to compute."""
        owner, place = sequences.owners(), sequences.places()
        longest_first = sequences.lengths[owner].argsort(descending=True, stable=True)
        packed = longest_first[place[longest_first].argsort(stable=True)]
        inputs = dropout(
            embedding(sequences.columns[packed], self.item), self.dropout, self.training
        )
        outputs = recurrent(self.reader, PackedSequence(inputs, place.bincount().cpu()))[0].data
        user = embedding(packed.argsort(), self.output(outputs))
        return user if self.bias is None else pad(user, (0, 1), value=1)


def _pointers_of(place: Tensor) -> Tensor:
    """Of consecutive sequences, given each entry's place in its own."""
    return (pad(place, (0, 1)) == 0).nonzero().flatten()
