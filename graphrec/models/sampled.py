"""Encoders that pass over the whole graph, or on a large one over a batch's neighbourhood."""

from typing import Annotated

import torch
from pydantic import Field, PositiveInt
from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data import RATES
from graphrec.models.base import Share
from graphrec.models.embedding import EmbeddingModel


class SampledModel(EmbeddingModel):
    """On a large graph, a step reads and updates only the nodes that its batch reaches.

    Args:
        edge_dropout: The share of the likes that carry no message in a training step.
        sample_from: The number of likes from which a graph is large.
        fanouts: The edges drawn into a node at each hop. The last serves any further hop.
    """

    edge_dropout: Share = 0.0
    sample_from: PositiveInt = 16_000_000
    fanouts: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (8, 2, 1)

    def prepare(self, graph: HeteroData) -> None:
        super().prepare(graph)
        self.sparse = self.task == "ranking" and graph[RATES].num_edges >= self.sample_from

    def kept(self, edges: int) -> Tensor:
        """A mask of the edges that escape dropout."""
        return torch.rand(edges, device=self.device) >= self.edge_dropout

    def hops(self, layers: int) -> tuple[int, ...]:
        return (self.fanouts + self.fanouts[-1:] * layers)[:layers]
