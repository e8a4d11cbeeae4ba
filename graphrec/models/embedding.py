"""Ranking models that give each user and item a vector."""

from typing import Literal

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import embedding, normalize
from torch_geometric.data import HeteroData

from graphrec.data import RATES, Sizes
from graphrec.models.base import DotProductModel, State
from graphrec.models.gradient import Batch
from graphrec.models.ranking import RankingModel
from graphrec.nn import shared_softmax_loss


class EmbeddingModel(RankingModel, DotProductModel):
    """One table of embeddings, users first, which :meth:`vectors` may pass through a graph.

    Args:
        temperature: Score by cosine over this. ``None`` scores by dot product.
        shared_negatives: Under the softmax objective, a batch shares this many negatives, drawn
            by popularity and corrected for it. With no more items than this, it uses them all.
            ``None`` draws ``negatives`` for each like instead.
        regularization: The weight of half the squared norms of each like's own embeddings.
        initial_scale: The standard deviation of the first embeddings.
    """

    factors: PositiveInt = 64
    objective: Literal["bpr", "logistic", "softmax"] = "softmax"
    temperature: PositiveFloat | None = 0.15
    shared_negatives: PositiveInt | None = 1024
    regularization: NonNegativeFloat = 0.0
    initial_scale: PositiveFloat = 0.1

    def build(self, sizes: Sizes) -> None:
        self.table = nn.Parameter(
            self.initial_scale * torch.randn(sizes.users + sizes.items, self.factors)
        )

    def prepare(self, graph: HeteroData) -> None:
        super().prepare(graph)
        fans = graph[RATES].edge_index[1].bincount(minlength=self.sizes.items)
        self.chance = normalize((fans + 1.0).sqrt(), p=1, dim=0)

    def vectors(self, batch: Batch | None = None) -> Tensor:
        """Every user's vector and then every item's; for a training ``batch``, if one is given."""
        return self.table

    def encode(self, graph: HeteroData) -> State:
        user, item = self._scaled(self.vectors()).split([self.sizes.users, self.sizes.items])
        return {"user": user, "item": item}

    def loss(self, graph: HeteroData, batch: Batch) -> Tensor:
        if self.objective == "softmax" and self.shared_negatives:
            return self._shared_loss(batch, self.shared_negatives)
        contenders = self.contenders(batch)
        nodes = torch.cat([batch.users[:, None], self.sizes.users + contenders.clamp(min=0)], 1)
        vectors = self._scaled(embedding(nodes, self.vectors(batch)))
        scores = (vectors[:, :1] * vectors[:, 1:]).sum(-1)
        return self.contest_loss(scores, contenders) + self._penalty(nodes)

    def _shared_loss(self, batch: Batch, count: int) -> Tensor:
        others, expected = torch.arange(self.sizes.items, device=self.device), None
        if count < self.sizes.items:
            others = torch.multinomial(self.chance, count, replacement=True)
            expected = count * self.chance[others]
        users, row = batch.users.unique(return_inverse=True)
        parts = [users, self.sizes.users + batch.items, self.sizes.users + others]
        vectors = self._scaled(embedding(torch.cat(parts), self.vectors(batch)))
        user, liked, other = vectors.split([len(part) for part in parts])
        loss = shared_softmax_loss(
            (embedding(row, user) * liked).sum(1), user @ other.T, row, expected
        )
        return loss + self._penalty(torch.stack([batch.users, parts[1]], 1))

    def _scaled(self, vectors: Tensor) -> Tensor:
        if self.temperature is None:
            return vectors
        return normalize(vectors, dim=-1) * self.temperature**-0.5

    def _penalty(self, nodes: Tensor) -> Tensor | float:
        if not self.regularization:
            return 0.0
        return self.regularization * embedding(nodes, self.table).square().sum() / (2 * len(nodes))
