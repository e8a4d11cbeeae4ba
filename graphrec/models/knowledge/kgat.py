from itertools import pairwise
from typing import Self

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn
from torch.nn.functional import embedding, leaky_relu, normalize
from torch_geometric.data import HeteroData

from graphrec.data import IS, RELATES, Sizes
from graphrec.models.base import Model
from graphrec.models.objectives import Batch, State
from graphrec.models.settings import PLAIN_DOT, Embeddings, Share, Widths
from graphrec.nn import CosineDecoder, NeighbourConv, NodeEmbeddings, bpr_loss, views
from graphrec.nn.facts import Facts, entity_state, projected
from graphrec.nn.functional import dropout
from graphrec.ops import Adjacency, segment_softmax

_FACTS_AT_ONCE = 1 << 15


class KGAT(Model, settings=Embeddings):
    r"""The knowledge graph attention network (Wang et al., 2019), over likes and triples together.

    A head weighs its tails by the softmax of :math:`(W_r e_t)^\top \tanh(W_r e_h + e_r)`, set once
    an epoch. With :math:`n` their weighted sum, a layer gives
    :math:`LeakyReLU(W_1 (e + n)) + LeakyReLU(W_2 (e * n))`, and all layers are concatenated.
    TransR's loss is added to each step, where the published code alternates the two.

    Args:
        widths: The layers' widths.
        dropout: The share of each layer's output that is dropped.
        knowledge_weight: The weight of TransR's loss.

    Shapes: a graph in; ``"user"`` and ``"item"`` out, each ``[seeds, factors + sum(widths) + 1]``.
    """

    needs = (RELATES, IS)
    published = PLAIN_DOT | {
        "objective": "bpr",
        "knowledge_weight": 1.0,
        "regularization": 1e-5,
        "learning_rate": 1e-4,
        "network_rate": 1.0,
        "batch_size": 1024,
    }

    widths: Widths = (64, 32, 16)
    dropout: Share = 0.1
    knowledge_weight: NonNegativeFloat = 0.1
    network_rate = 0.1

    def build(self, sizes: Sizes) -> None:
        self.inputs = NodeEmbeddings(sizes.users, sum(sizes[1:3]), self.factors, self.initial_scale)
        relations = 2 * (sizes.relations + 2)
        self.shift = nn.Parameter(self.initial_scale * torch.randn(relations, self.factors))
        self.matrices = nn.Parameter(torch.eye(self.factors).repeat(relations, 1, 1))
        self.sums, self.products = (
            nn.ModuleList(nn.Linear(*step) for step in pairwise((self.factors, *self.widths)))
            for _ in range(2)
        )
        self.gather = NeighbourConv()
        self.decoder = CosineDecoder(self.temperature, self.popularity_weight)

    def prepare(self, graph: HeteroData) -> None:
        self.facts = Facts.among_all(graph, likes=True)
        self.attended: Adjacency | None = None
        self.edges = Adjacency(
            torch.stack([self.facts.tail, self.facts.head]), len(self.inputs.table)
        )

    def train(self, mode: bool = True) -> Self:
        self.attended = None  # an epoch or an evaluation begins
        return super().train(mode)

    def forward(self, graph: HeteroData) -> State:
        if self.attended is None:
            self.attended = self._attend()
        x = self.inputs(graph)
        layers = [views.seed_rows(graph, x)]
        for add, multiply in zip(self.sums, self.products, strict=True):
            received = self.gather(x, self.attended)
            x = leaky_relu(add(x + received)) + leaky_relu(multiply(x * received))
            user, item = views.seed_rows(graph, x)
            layers.append((self._output(user), self._output(item)))
        user, item = (torch.cat(side, 1) for side in zip(*layers, strict=True))
        return self.decoder(graph, user, item) | entity_state(self, graph)

    def loss(self, graph: HeteroData, batch: Batch) -> Tensor:
        head, relation, tail = self.facts.sample(min(len(batch.edges), 2048))
        ends = torch.stack([head, tail, torch.randint_like(tail, len(self.inputs.table))], 1)
        rows = projected(self.inputs.table, ends, relation[:, None], self.matrices)
        gaps = rows[:, :1] + embedding(relation[:, None], self.shift) - rows[:, 1:]
        nearness = -gaps.square().sum(2)
        knowledge = bpr_loss(nearness[:, 0], nearness[:, 1:])
        return super().loss(graph, batch) + self.knowledge_weight * knowledge

    def _output(self, x: Tensor) -> Tensor:
        return normalize(dropout(x, self.dropout, self.training))

    @torch.no_grad()
    def _attend(self) -> Adjacency:
        logits = self.inputs.table.new_empty(len(self.edges))
        for part in self.facts.relation.argsort().split(_FACTS_AT_ONCE):
            head, relation, tail = (each[part] for each in self.facts)
            heads, tails = projected(
                self.inputs.table, torch.stack([head, tail]), relation, self.matrices
            )
            logits[part] = ((heads + self.shift[relation]).tanh() * tails).sum(1)
        return self.edges.with_weight(segment_softmax(self.edges, logits))
