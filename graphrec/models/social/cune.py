from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.models.factorization.base import (
    PUBLISHED,
    PUBLISHED_WALKS,
    Factorization,
    similar_friends,
)
from graphrec.models.factorization.social_prior import Neighbours
from graphrec.models.settings import Walks
from graphrec.nn import SocialDistance
from graphrec.samplers import WeightedWalk
from graphrec.transforms import PseudoSimilar, SimilarFriends

_distance = SocialDistance()


class CUNE(Factorization, settings=Walks):
    r"""Collaborative user network embedding (Zhang et al., 2017). It needs no trust.

    Weighted walks among users who like the same items find each user's friends :math:`H_u`. The
    published social term is

    .. math:: \sum_u \sum_{v \in H_u} \|p_u - p_v\|^2

    Shapes: a graph in; ``"user"`` and ``"item"`` out, each ``[nodes, width]`` with the biases.
    """

    published = PUBLISHED | PUBLISHED_WALKS | {"social_weight": 0.1}

    def neighbours(self, graph: HeteroData) -> list[Neighbours]:
        network = PseudoSimilar(1, self.like_above, among="likes", trust=False)
        walk = WeightedWalk(self.walks, self.walk_length)
        nearest = SimilarFriends(walk, self.friends, self.walk_width)
        return [Neighbours(similar_friends(graph, network, nearest, self.exact))]

    def social_penalty(self) -> Tensor:
        return _distance(self.user, self.social_edges).sum()
