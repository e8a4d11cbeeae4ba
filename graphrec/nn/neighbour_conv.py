from typing import Literal

from torch import Tensor
from torch_geometric.nn import MessagePassing

from graphrec.ops import Adjacency, neighbour_mean, neighbour_sum


class NeighbourConv(MessagePassing):
    """The weighted sum or mean of each node's neighbours."""

    def __init__(self, aggr: Literal["sum", "mean"] = "sum") -> None:
        super().__init__(aggr=aggr)

    def forward(self, x: Tensor, edge_index: Tensor | Adjacency) -> Tensor:
        if isinstance(edge_index, Tensor):
            edge_index = Adjacency(edge_index, len(x))
        return (neighbour_mean if self.aggr == "mean" else neighbour_sum)(edge_index, x)
