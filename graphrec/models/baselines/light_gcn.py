from typing import Annotated, ClassVar

import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data import RATES, Sizes
from graphrec.models.embedding import EmbeddingModel
from graphrec.models.gradient import Batch
from graphrec.nn import LightConv
from graphrec.ops import Adjacency


class LightGCN(EmbeddingModel):
    """Embeddings smoothed over the graph of likes (He et al., 2020).

    ``LightGCN.paper()`` uses BPR on dot products. ``LightGCN()`` uses a softmax over cosines, and
    a few dozen large steps an epoch, since each step propagates over the whole graph.

    Args:
        layers: The steps of propagation.
        hide_targets: Whether a batch's own likes are kept from carrying messages.
        edge_dropout: The share of the other likes that carry none in a training step.
    """

    published: ClassVar = {
        "objective": "bpr",
        "temperature": None,
        "regularization": 1e-4,
        "learning_rate": 0.001,
        "batch_size": 2048,
        "max_steps": None,
        "epochs": 1000,
        "wait": 50,
        "hide_targets": False,
        "edge_dropout": 0.0,
    }

    layers: NonNegativeInt = 3
    hide_targets: bool = True
    edge_dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    learning_rate: PositiveFloat = 0.02
    max_steps: PositiveInt | None = 24

    def build(self, sizes: Sizes) -> None:
        super().build(sizes)
        self.smooth = LightConv(self.layers)

    def prepare(self, graph: HeteroData) -> None:
        super().prepare(graph)
        user, item = graph[RATES].edge_index
        pairs = torch.stack([user, self.sizes.users + item])
        self.edges = Adjacency(torch.cat([pairs, pairs.flip(0)], 1), len(self.table))

    def vectors(self, batch: Batch | None = None) -> Tensor:
        if batch is None or not (self.hide_targets or self.edge_dropout):
            return self.smooth(self.table, self.edges)
        keep = torch.rand(len(self.edges) // 2, device=self.device) >= self.edge_dropout
        # A graph so small that it is one batch would be left with no edges at all.
        if self.hide_targets and len(batch.edges) < len(keep):
            keep[batch.edges] = False
        return self.smooth(self.table, self.edges.select(keep.repeat(2)))
