"""Ranking models that give each user and item a vector."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import normalize
from torch.utils.checkpoint import checkpoint
from torch_geometric.data import HeteroData

from graphrec.data import RATES, Sizes
from graphrec.models.base import DotProductModel, State
from graphrec.models.gradient import Batch
from graphrec.models.ranking import Objective, RankingModel
from graphrec.nn import shared_softmax_loss
from graphrec.nn.functional import table_rows
from graphrec.ops import Adjacency, edge_dot
from graphrec.ops.sorting import numbered

_MANY_PAIRS, _SCORES_AT_ONCE, _SCORES_KEPT = 1 << 15, 1 << 18, 1 << 23

# The settings of a model that scores by bare dot products and takes plain steps, as published.
PLAIN_DOT: dict[str, Any] = {
    "temperature": None,
    "popularity_weight": 0.0,
    "max_steps": None,
    "network_rate": 1.0,
    "averaging": 0.0,
}


def both_ways(graph: HeteroData) -> Adjacency:
    """The ``rates`` edges and then their reverses, between the rows of an embedding table."""
    (user, item), users = graph[RATES].edge_index, graph["user"].num_nodes
    pairs = torch.stack([user, users + item])
    return Adjacency(torch.cat([pairs, pairs.flip(0)], 1), users + graph["item"].num_nodes)


class EmbeddingModel(RankingModel, DotProductModel):
    """One table of embeddings, users first, which :meth:`embed` may pass through a network.

    Args:
        temperature: Score by cosine over this. ``None`` scores by dot product.
        popularity_weight: Add this times the log of an item's likes to its score. A cosine has
            no length in which to say that an item is popular.
        shared_negatives: Under the softmax objective, a batch shares this many negatives, drawn
            by popularity and corrected for it. With no more items than this, it uses them all.
            ``None`` draws ``negatives`` for each like instead.
        regularization: The weight of half the squared norms of each like's own embeddings.
        initial_scale: The standard deviation of the first embeddings.
    """

    factors: PositiveInt = 64
    objective: Objective = "softmax"
    temperature: PositiveFloat | None = 0.2
    popularity_weight: NonNegativeFloat = 0.7
    shared_negatives: PositiveInt | None = 256
    regularization: NonNegativeFloat = 0.0
    initial_scale: PositiveFloat = 0.1
    learning_rate: PositiveFloat = 0.04
    wait: PositiveInt = 10
    max_steps: PositiveInt | None = 12

    def search_space(self) -> Mapping[str, Sequence[Any]]:
        space: dict[str, Sequence[Any]] = {"regularization": [0.0, 1e-4, 1e-3, 0.01, 0.03]}
        if self.temperature is not None:
            space = {
                "temperature": [0.08, 0.11, 0.15, 0.2, 0.3],
                "popularity_weight": [0.0, 0.3, 0.5, 0.7, 1.0],
            }
        return {**super().search_space(), **space}

    def build(self, sizes: Sizes) -> None:
        self.table = nn.Parameter(
            self.initial_scale * torch.randn(sizes.users + sizes.items, self.factors)
        )

    def prepare(self, graph: HeteroData) -> None:
        super().prepare(graph)
        fans = graph[RATES].edge_index[1].bincount(minlength=self.sizes.items) + 1.0
        # An item that nobody has liked yet may be new, so it is no negative.
        self.liked = (fans > 1).nonzero().flatten()
        self.chance = normalize(fans[self.liked].sqrt(), p=1, dim=0)
        self.popularity = self.popularity_weight * (fans.log() - fans.log().mean())

    def embed(self, users: Tensor, items: Tensor, batch: Batch | None) -> tuple[Tensor, Tensor]:
        """The vectors of some distinct users and items, for a training ``batch`` or for serving."""
        return self.look_up(self.table, users, items)

    def look_up(self, table: Tensor, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        """Rows of a table that is laid out like :attr:`table`."""
        rows = table_rows(table, torch.cat([users, self.sizes.users + items]))
        return rows[: len(users)], rows[len(users) :]

    def item_bias(self, items: Tensor) -> Tensor:
        return self.popularity[items]

    def states(self, users: Tensor, items: Tensor, batch: Batch | None) -> State:
        """A state whose rows are these nodes. The vectors' last column carries the item's bias."""
        user, item = self.embed(users, items, batch)
        item = item if self.temperature is None else normalize(item)
        return {
            "user": self.user_state(user),
            "item": torch.cat([item, self.item_bias(items)[:, None]], 1),
        }

    def user_state(self, user: Tensor) -> Tensor:
        user = user if self.temperature is None else normalize(user) / self.temperature
        return torch.cat([user, torch.ones_like(user[:, :1])], 1)

    def encode(self, graph: HeteroData) -> State:
        users, items = (torch.arange(count, device=self.device) for count in self.sizes[:2])
        return self.states(users, items, None)

    def vectors(self, state: State, kind: str) -> Tensor | None:
        return state[kind][:, :-1] if self.task == "ranking" else state[kind]

    def loss(self, graph: HeteroData, batch: Batch) -> Tensor:
        if self.objective == "softmax" and self.shared_negatives:
            return self._shared_loss(batch, self.shared_negatives)
        contenders = self.contenders(batch)
        users, row = numbered(batch.users)
        items, column = numbered(contenders.clamp(min=0))
        scores = self.score_pairs(self.states(users, items, batch), row[:, None], column)
        return self.contest_loss(scores, contenders) + self._penalty(batch.users, items[column])

    def _shared_loss(self, batch: Batch, count: int) -> Tensor:
        others, expected = self.liked, None
        if is_sample := count < len(others):
            drawn = torch.multinomial(self.chance, count, replacement=True)
            others, expected = others[drawn], count * self.chance[drawn]
        users, row = numbered(batch.users)
        items, column = numbered(torch.cat([batch.items, others]))
        state, (liked, other) = (
            self.states(users, items, batch),
            column.split([len(row), len(others)]),
        )
        positive, rivals = self._liked(state, row, liked), self._rivals(state, other, expected)
        loss = shared_softmax_loss(positive, rivals, row, rivals.new_ones(1) if is_sample else None)
        return loss + self._penalty(batch.users, batch.items)

    def _liked(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        """:meth:`score_pairs`, without a vector for each pair where there are many."""
        if len(users) < _MANY_PAIRS or not (factors := self.factors_of(state)):
            return self.score_pairs(state, users, items)
        return edge_dot(Adjacency(torch.stack([users, items]), [*map(len, factors)]), *factors)

    def _rivals(self, state: State, items: Tensor, expected: Tensor | None) -> Tensor:
        """``[users, 1]``: the log of the summed, corrected odds of these items.

        Many users go a few at a time and are scored again for the gradient, which is quicker than
        keeping scores that fit in no cache.
        """

        def summed(state: State, items: Tensor) -> Tensor:
            logits = self.score(state, torch.arange(len(state["user"]), device=self.device), items)
            return (logits if expected is None else logits - expected.log()).logsumexp(1, True)

        own = {name: state[name] for name in self.per_user if name in state}
        theirs = {
            name: state[name].index_select(0, items) for name in self.per_item if name in state
        }
        is_small = len(state["user"]) * len(items) * self.pair_cost**0.5 < _SCORES_KEPT
        if is_small or not items.is_cpu or len(own) + len(theirs) < len(state):
            return summed(state, items)
        every, height = torch.arange(len(items), device=self.device), _SCORES_AT_ONCE // len(items)
        parts = zip(*(rows.split(height + 1) for rows in own.values()), strict=True)
        states = (theirs | dict(zip(own, part, strict=True)) for part in parts)
        return torch.cat([checkpoint(summed, each, every, use_reentrant=False) for each in states])

    def _penalty(self, users: Tensor, items: Tensor) -> Tensor | float:
        if not self.regularization:
            return 0.0
        norms = sum(own.square().sum() for own in self.look_up(self.table, users, items.flatten()))
        return self.regularization * norms / (2 * len(users))
