"""The social regularisers of the factorisation models.

Messages follow PyG's ``flow``. For a user to receive from those they trust, flip the trust edges
or pass ``flow="target_to_source"``.
"""

import torch
from torch import Tensor
from torch_geometric.typing import OptTensor

from graphrec.nn.base import Edges, Features, FusedMessagePassing, pair, weighted
from graphrec.nn.neighbour_conv import per_weight, total_weight
from graphrec.ops import Adjacency, neighbour_sum


class SocialDeviation(FusedMessagePassing):
    r"""How far each node is from its neighbours' weighted mean, as in SocialMF and ARMF.

    Jamali and Ester, 2010, "A Matrix Factorization Technique with Trust Propagation for
    Recommendation in Social Networks".

    .. math:: d_i = x_i - \sum_{j \to i} w_{ji}\, x_j \Big/ \sum_{j \to i} w_{ji}

    It is zero for a node with no neighbour.

    Args:
        **kwargs: Arguments of ``MessagePassing``, such as ``flow``.

    Shapes:
        - input: ``x`` ``[nodes, width]`` or a pair, ``edge_index`` ``[2, edges]``, ``edge_weight``
          ``[edges]`` (optional)
        - output: ``[receivers, width]``
    """

    def forward(self, x: Features, edge_index: Edges, edge_weight: OptTensor = None) -> Tensor:
        edges, (_, receivers) = self.adjacency(x, edge_index), self.oriented(pair(x))
        total = total_weight(self.oriented(edges), edge_weight)
        mean = per_weight(self.propagate(edges, x=x, edge_weight=edge_weight), total)
        return (receivers - mean) * (total != 0)


class SocialDistance(FusedMessagePassing):
    r"""Each node's summed squared distance to its neighbours, as in SocialReg and CUNE.

    Ma et al., 2011, "Recommender Systems with Social Regularization".

    .. math:: d_i = \sum_{j \to i} w_{ji} \|x_i - x_j\|^2

    Args:
        **kwargs: Arguments of ``MessagePassing``, such as ``flow``.

    Shapes:
        - input: ``x`` ``[nodes, width]`` or a pair, ``edge_index`` ``[2, edges]``, ``edge_weight``
          ``[edges]`` (optional)
        - output: ``[receivers]``
    """

    def forward(self, x: Features, edge_index: Edges, edge_weight: OptTensor = None) -> Tensor:
        return self.propagate(edge_index, x=x, edge_weight=edge_weight)

    def message(self, x_i: Tensor, x_j: Tensor, edge_weight: OptTensor) -> Tensor:  # type: ignore[override]
        distance = (x_i - x_j).square().sum(1)
        return distance if edge_weight is None else weighted(distance, edge_weight)

    def message_and_aggregate(  # type: ignore[override]
        self,
        adjacency: Adjacency,
        senders: Tensor,
        receivers: Tensor,
        edge_weight: OptTensor = None,
    ) -> Tensor:
        # The square is expanded, so that what is summed depends on the sender alone.
        squares_j, squares_i = (end.square().sum(1, keepdim=True) for end in (senders, receivers))
        of_senders = torch.cat([-2 * senders, squares_j, torch.ones_like(squares_j)], 1)
        of_receivers = torch.cat([receivers, torch.ones_like(squares_i), squares_i], 1)
        return (neighbour_sum(adjacency, of_senders, edge_weight) * of_receivers).sum(1)
