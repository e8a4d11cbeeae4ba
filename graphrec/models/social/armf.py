from typing import ClassVar, Literal

from pydantic import PositiveInt
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.transforms import BaseTransform

from graphrec.data import RATES, SIMILAR, TRUSTS, Sizes, edges
from graphrec.models.factorization.base import PUBLISHED, Factorization
from graphrec.models.factorization.pull import Ties
from graphrec.nn import SocialDeviation
from graphrec.samplers import DeepWalk, VDWalk
from graphrec.transforms import PseudoSimilar, SimilarFriends


class ARMF(Factorization):
    r"""Attention-based regularised matrix factorisation (Journal of Software 31(3), 2020).

    VDWalk over co-ratings and trust finds each user's similar friends :math:`S_u`.
    ``ARMF.paper()`` descends the paper's equation 7:

    .. math::
        \frac12 \sum (p_u^\top W q_i - r_{ui})^2
        + \frac\lambda2 \sum_u \| p_u - mean_{v \in S_u}\, p_v \|^2
        + \frac{\lambda_1}2 (\|P\|^2 + \|Q\|^2 + \|W\|^2)

    ``ARMF()`` adds biases and averages Gibbs samples. A user's prior leans towards their similar
    friends, those they trust and those who trust them, each by a learnt share.

    Args:
        sampler: ``"vdwalk"``, or ``"deepwalk"`` for the ablation.
        walks: Walks from each user (rho).
        walk_length: Users in a walk (l).
        walk_width: The width of skip-gram's vectors (d).
        friends: Similar friends of each user (K).
        min_shared: Shared items that make two users co-raters (delta).
        like_above: The rating above which an item bridges to its other fans (sigma). By default
            the mean rating does.
        exact: Whether to build the whole co-rating network and compare all pairs of users,
            at quadratic cost.
    """

    uses: ClassVar = (TRUSTS,)
    published: ClassVar = PUBLISHED | {
        "walks": 30,
        "walk_width": 20,
        "friends": 50,
        "like_above": 3.0,
        "exact": True,
        "social_weight": 10.0,
    }

    bilinear: bool = True
    sampler: Literal["vdwalk", "deepwalk"] = "vdwalk"
    walks: PositiveInt = 8
    walk_length: PositiveInt = 20
    walk_width: PositiveInt = 16
    friends: PositiveInt = 25
    min_shared: PositiveInt = 2
    like_above: float | None = None
    exact: bool = False

    def transforms(self) -> list[BaseTransform]:
        sampler = (VDWalk if self.sampler == "vdwalk" else DeepWalk)(self.walks, self.walk_length)
        network = PseudoSimilar(self.min_shared, self.like_above)
        friends = SimilarFriends(
            sampler, self.friends, self.walk_width, raters_only=not self.descends
        )
        if self.exact:
            network.keep = network.sample = friends.exact_up_to = None
        return [network, friends]

    def build(self, sizes: Sizes) -> None:
        super().build(sizes)
        self.deviation = SocialDeviation()

    def ties(self, graph: HeteroData) -> list[Ties]:
        trust = edges(graph, TRUSTS)
        # The fewer ratings a user has, the more of their walks began along trust.
        by_trust = trust.flatten().bincount(minlength=self.sizes.users)
        by_rating = graph[RATES].edge_index[0].bincount(minlength=self.sizes.users)
        second_hand = by_trust / (by_trust + by_rating).clamp(min=1)
        weight = graph[TRUSTS].get("weight") if trust.numel() else None
        return [
            Ties(graph[SIMILAR].edge_index, second_hand=second_hand),
            Ties(trust, weight),
            Ties(trust.flip(0), weight),
        ]

    def social_penalty(self) -> Tensor:
        return self.deviation(self.user, self.neighbours).square().sum()
