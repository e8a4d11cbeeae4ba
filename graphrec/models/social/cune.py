from typing import ClassVar

from pydantic import PositiveInt
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.transforms import BaseTransform

from graphrec.data import SIMILAR, Sizes
from graphrec.models.factorization.base import PUBLISHED, Factorization
from graphrec.models.factorization.pull import Ties
from graphrec.nn import SocialDistance
from graphrec.samplers import WeightedWalk
from graphrec.transforms import PseudoSimilar, SimilarFriends


class CUNE(Factorization):
    r"""Collaborative user network embedding (Zhang et al., 2017). It needs no trust.

    Weighted walks among users who like the same items find each user's friends :math:`H_u`, and
    the published term is :math:`\sum_u \sum_{v \in H_u} \|p_u - p_v\|^2`.

    The settings mean what they do in :class:`ARMF`.
    """

    published: ClassVar = PUBLISHED | {
        "walks": 30,
        "walk_width": 20,
        "friends": 50,
        "like_above": 3.0,
        "exact": True,
        "social_weight": 0.1,
    }

    walks: PositiveInt = 8
    walk_length: PositiveInt = 20
    walk_width: PositiveInt = 16
    friends: PositiveInt = 25
    like_above: float | None = None
    exact: bool = False

    def transforms(self) -> list[BaseTransform]:
        network = PseudoSimilar(1, self.like_above, among="likes", trust=False)
        sampler = WeightedWalk(self.walks, self.walk_length)
        friends = SimilarFriends(sampler, self.friends, self.walk_width)
        if self.exact:
            network.keep = network.sample = friends.exact_up_to = None
        return [network, friends]

    def build(self, sizes: Sizes) -> None:
        super().build(sizes)
        self.distance = SocialDistance()

    def ties(self, graph: HeteroData) -> list[Ties]:
        return [Ties(graph[SIMILAR].edge_index)]

    def social_penalty(self) -> Tensor:
        return self.distance(self.user, self.neighbours).sum()
