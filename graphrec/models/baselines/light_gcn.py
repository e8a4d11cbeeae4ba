from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, cast

import torch
from pydantic import NonNegativeInt
from torch import Tensor
from torch.nn.functional import pad
from torch_geometric.data import HeteroData

from graphrec.data import Sizes
from graphrec.models.embedding import PLAIN_DOT, both_ways
from graphrec.models.gradient import Batch
from graphrec.models.sampled import SampledModel
from graphrec.nn import LightConv
from graphrec.nn.functional import table_rows
from graphrec.samplers.neighbourhoods import Neighbourhoods

_EDGES = ("node", "to", "node")


class LightGCN(SampledModel):
    """Embeddings smoothed over the graph of likes (He et al., 2020).

    ``LightGCN.paper()`` uses BPR on dot products. ``LightGCN()`` uses a softmax over cosines, and
    a dozen large steps an epoch, since each step propagates over the whole graph.

    Args:
        layers: The steps of propagation.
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
    own_embedding: bool = True

    def search_space(self) -> Mapping[str, Sequence[Any]]:
        more: dict[str, list] = {"layers": [0, 1, 2, 3, 4], "edge_dropout": [0.0, 0.2, 0.4, 0.6]}
        return {**super().search_space(), **more}

    def build(self, sizes: Sizes) -> None:
        super().build(sizes)
        self.smooth = LightConv(self.layers)

    def prepare(self, graph: HeteroData) -> None:
        super().prepare(graph)
        self.edges = both_ways(graph)

    def embed(self, users: Tensor, items: Tensor, batch: Batch | None) -> tuple[Tensor, Tensor]:
        if not self.layers:
            return self.look_up(self.table, users, items)
        if batch is not None and self.sparse:
            nodes = self._from_sample(torch.cat([users, self.sizes.users + items]))
            return nodes[: len(users)], nodes[len(users) : len(users) + len(items)]
        edges, x = self.edges, cast(Tensor, self.table)
        if batch is not None and self.edge_dropout:
            edges = edges.select(self.kept(len(edges) // 2).repeat(2))
        if not self.own_embedding:
            x = pad(x[self.sizes.users :], (0, 0, self.sizes.users, 0))
        return self.look_up(self.smooth(x, edges), users, items)

    def _from_sample(self, seeds: Tensor) -> Tensor:
        """Each edge drawn also speaks for those of its target that were not."""
        found = Neighbourhoods({_EDGES: self.edges}, self.hops(self.layers))({"node": seeds})
        nodes, edges = found.nodes["node"], found.adjacency(_EDGES)
        if self.edge_dropout:
            edges = edges.select(self.kept(len(edges)))
        root = self.edges.degree[nodes].sqrt()
        edges = edges.with_weight((root / edges.degree)[edges.target] / root[edges.source])
        x = table_rows(self.table, nodes)
        if not self.own_embedding:
            x = x * (nodes >= self.sizes.users)[:, None]
        return self.smooth(x, edges, normalize=False)
