from typing import Any

from torch import Tensor

from graphrec.errors import require_count
from graphrec.nn.base import Edges, FusedMessagePassing
from graphrec.ops import diffuse


class LightConv(FusedMessagePassing):
    r"""LightGCN's whole encoder (He et al., 2020), over one range of nodes.

    .. math:: \frac{1}{L + 1} \sum_{l=0}^{L} (D^{-1/2} A D^{-1/2})^l X

    List each interaction in both directions. An ``Adjacency`` is normalised only once, and
    with ``normalize=False`` its weights are taken as they are.

    Shapes: ``[nodes, width]`` in and out.
    """

    def __init__(self, layers: int = 3, **kwargs: Any) -> None:
        require_count("layers", layers, least=0)
        super().__init__(**kwargs)
        self.layers = layers

    def forward(self, x: Tensor, edge_index: Edges, normalize: bool = True) -> Tensor:
        adjacency = self.connect(x, edge_index)[0]
        adjacency = adjacency.normalized if normalize else adjacency
        if not self.explain:
            return diffuse(adjacency, x, self.layers)
        result = x
        for _ in range(self.layers):
            result = x + self.exchange(adjacency, result)
        return result / (self.layers + 1)
