from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, ClassVar

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import embedding, leaky_relu, normalize
from torch_geometric.data import HeteroData

from graphrec.data import Sizes
from graphrec.models.base import Share
from graphrec.models.embedding import PLAIN_DOT
from graphrec.models.gradient import Batch
from graphrec.models.knowledge.facts import projected
from graphrec.models.knowledge.joint import JointModel
from graphrec.nn import NeighbourConv, bpr_loss
from graphrec.nn.functional import dropout
from graphrec.ops import Adjacency, segment_softmax

_FACTS_AT_ONCE = 1 << 15


class KGAT(JointModel):
    r"""The knowledge graph attention network (Wang et al., 2019), over likes and triples together.

    A head weighs its tails by the softmax of :math:`(W_r e_t)^\top \tanh(W_r e_h + e_r)`, set once
    an epoch. With :math:`n` their weighted sum, a layer gives
    :math:`LeakyReLU(W_1 (e + n)) + LeakyReLU(W_2 (e * n))`, and all layers are concatenated.
    TransR's loss is added to each step, where the published code alternates the two.

    Args:
        widths: The layers' widths.
        dropout: The share of each layer's output that is dropped.
    """

    likes_are_facts: ClassVar = True
    published: ClassVar = PLAIN_DOT | {
        "objective": "bpr",
        "knowledge_weight": 1.0,
        "regularization": 1e-5,
        "learning_rate": 1e-4,
        "network_rate": 1.0,
        "batch_size": 1024,
    }

    widths: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (64, 32, 16)
    dropout: Share = 0.1

    def build(self, sizes: Sizes) -> None:
        super().build(sizes)
        self.shift = nn.Parameter(self.initial_scale * torch.randn(self.relations, self.factors))
        self.matrices = nn.Parameter(torch.eye(self.factors).repeat(self.relations, 1, 1))
        self.sums, self.products = (
            nn.ModuleList(nn.Linear(*step) for step in pairwise((self.factors, *self.widths)))
            for _ in range(2)
        )
        self.gather = NeighbourConv()

    def prepare(self, graph: HeteroData) -> None:
        super().prepare(graph)
        self.edges = Adjacency(torch.stack([self.facts.tail, self.facts.head]), len(self.table))

    def batches(self, graph: HeteroData, rng: torch.Generator) -> Sequence[Tensor]:
        self._attend()
        return super().batches(graph, rng)

    def embed(self, users: Tensor, items: Tensor, batch: Batch | None) -> tuple[Tensor, Tensor]:
        if batch is None:
            self._attend()
        x: Tensor = self.table
        layers = [self.look_up(x, users, items)]
        for add, multiply in zip(self.sums, self.products, strict=True):
            heard = self.gather(x, self.edges)
            x = leaky_relu(add(x + heard)) + leaky_relu(multiply(x * heard))
            user, item = self.look_up(x, users, items)
            layers.append((self._output(user), self._output(item)))
        user, item = (torch.cat(side, 1) for side in zip(*layers, strict=True))
        return user, item

    def loss(self, graph: HeteroData, batch: Batch) -> Tensor:
        head, relation, tail = self.facts.sample(min(len(batch.edges), 2048))
        ends = torch.stack([head, tail, torch.randint_like(tail, len(self.table))], 1)
        rows = projected(self.table, ends, relation[:, None], self.matrices)
        gaps = rows[:, :1] + embedding(relation[:, None], self.shift) - rows[:, 1:]
        nearness = -gaps.square().sum(2)
        knowledge = bpr_loss(nearness[:, 0], nearness[:, 1:])
        return super().loss(graph, batch) + self.knowledge_weight * knowledge

    def _output(self, x: Tensor) -> Tensor:
        return normalize(dropout(x, self.dropout, self.training))

    @torch.no_grad()
    def _attend(self) -> None:
        logits = self.table.new_empty(len(self.edges))
        for part in self.facts.relation.argsort().split(_FACTS_AT_ONCE):
            head, relation, tail = (each[part] for each in self.facts)
            heads, tails = projected(self.table, torch.stack([head, tail]), relation, self.matrices)
            logits[part] = ((heads + self.shift[relation]).tanh() * tails).sum(1)
        self.edges = self.edges.with_weight(segment_softmax(self.edges, logits))
