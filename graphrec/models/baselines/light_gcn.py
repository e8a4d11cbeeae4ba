from typing import ClassVar

import torch
from pydantic import NonNegativeInt
from torch import Tensor
from torch.nn.functional import pad
from torch_geometric.data import HeteroData

from graphrec.data import Sizes
from graphrec.models.base import Share
from graphrec.models.embedding import PLAIN_DOT, EmbeddingModel, both_ways
from graphrec.models.gradient import Batch
from graphrec.nn import LightConv


class LightGCN(EmbeddingModel):
    """Embeddings smoothed over the graph of likes (He et al., 2020).

    ``LightGCN.paper()`` uses BPR on dot products. ``LightGCN()`` uses a softmax over cosines, and
    a dozen large steps an epoch, since each step propagates over the whole graph.

    Args:
        layers: The steps of propagation.
        edge_dropout: The share of the likes that carry no message in a training step.
        own_embedding: Whether a user has an embedding. Without one they are only what they liked,
            and cannot learn their training likes by heart.
    """

    published: ClassVar = PLAIN_DOT | {
        "objective": "bpr",
        "regularization": 1e-4,
        "learning_rate": 0.001,
        "batch_size": 2048,
        "epochs": 1000,
        "wait": 50,
    }

    layers: NonNegativeInt = 3
    edge_dropout: Share = 0.0
    own_embedding: bool = True

    def build(self, sizes: Sizes) -> None:
        super().build(sizes)
        self.smooth = LightConv(self.layers)

    def prepare(self, graph: HeteroData) -> None:
        super().prepare(graph)
        self.edges = both_ways(graph)

    def nodes(self, batch: Batch | None) -> Tensor:
        """The smoothed table."""
        if not self.layers:
            return self.table
        edges = self.edges
        if batch is not None and self.edge_dropout:
            keep = torch.rand(len(edges) // 2, device=self.device) >= self.edge_dropout
            edges = edges.select(keep.repeat(2))
        if self.own_embedding:
            return self.smooth(self.table, edges)
        return self.smooth(pad(self.table[self.sizes.users :], (0, 0, self.sizes.users, 0)), edges)

    def embed(self, users: Tensor, items: Tensor, batch: Batch | None) -> tuple[Tensor, Tensor]:
        return self.look_up(self.nodes(batch), users, items)
