from torch import Tensor

from graphrec.nn.neighbour_conv import NeighbourConv
from graphrec.ops import Adjacency


class SocialDeviation(NeighbourConv):
    def __init__(self) -> None:
        super().__init__("mean")

    def forward(self, x: Tensor, edge_index: Tensor | Adjacency) -> Tensor:
        return (x - super().forward(x, edge_index)) * (edge_index.degree > 0)[:, None]


class SocialDistance(NeighbourConv):
    def forward(self, x: Tensor, edge_index: Tensor | Adjacency) -> Tensor:
        square = x.square().sum(1, keepdim=True)
        return (
            edge_index.degree * square[:, 0]
            - 2 * (x * super().forward(x, edge_index)).sum(1)
            + super().forward(square, edge_index)[:, 0]
        )
