"""The social terms of the factorisation models.

Messages follow PyG's ``flow``. For a user to hear from those they trust, flip the trust edges or
pass ``flow="target_to_source"``.
"""

import torch
from torch import Tensor

from graphrec.nn.base import Edges, Features, FusedMessagePassing
from graphrec.nn.neighbour_conv import per_weight, total_weight


class SocialDeviation(FusedMessagePassing):
    r"""How far each node is from its neighbours' weighted mean, as in ARMF and SocialMF.

    .. math:: d_i = x_i - \sum_{j \to i} w_{ji} x_j / \sum_{j \to i} w_{ji}

    It is zero for a node with no neighbour. Shapes: ``[nodes, width]`` in and out.
    """

    def forward(self, x: Features, edge_index: Edges, edge_weight: Tensor | None = None) -> Tensor:
        adjacency, sent, own = self.connect(x, edge_index)
        total = total_weight(adjacency, edge_weight)
        return (own - per_weight(self.exchange(adjacency, sent, edge_weight), total)) * (total != 0)


class SocialDistance(FusedMessagePassing):
    r"""Each node's summed squared distance to its neighbours, as in CUNE and SocialReg.

    .. math:: d_i = \sum_{j \to i} w_{ji} \|x_i - x_j\|^2

    Shapes: ``[nodes, width]`` in, ``[nodes]`` out.
    """

    def forward(self, x: Features, edge_index: Edges, edge_weight: Tensor | None = None) -> Tensor:
        adjacency, sent, own = self.connect(x, edge_index)
        # The square is expanded, so that a message depends on its sender alone.
        squares, own_squares = (end.square().sum(1, keepdim=True) for end in (sent, own))
        message = torch.cat([-2 * sent, squares, torch.ones_like(squares)], 1)
        reading = torch.cat([own, torch.ones_like(own_squares), own_squares], 1)
        return (self.exchange(adjacency, message, edge_weight) * reading).sum(1)
