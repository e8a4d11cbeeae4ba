from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data import RATES, TRUSTS, edges
from graphrec.models.factorization.base import (
    PUBLISHED,
    PUBLISHED_WALKS,
    Factorization,
    similar_friends,
)
from graphrec.models.factorization.social_prior import Neighbours
from graphrec.models.settings import CoRatingWalks
from graphrec.nn import SocialDeviation
from graphrec.samplers import DeepWalk, VDWalk
from graphrec.transforms import PseudoSimilar, SimilarFriends

_deviation = SocialDeviation()


class ARMF(Factorization, settings=CoRatingWalks):
    r"""Attention-based regularised matrix factorisation (Journal of Software 31(3), 2020).

    VDWalk over co-ratings and trust finds each user's similar friends :math:`S_u`. The forward pass
    is that of :class:`Factorization`, :math:`\hat r_{ui} = p_u^\top W q_i`. ``ARMF.paper()``
    descends the paper's equation 7:

    .. math::
        \frac12 \sum (p_u^\top W q_i - r_{ui})^2
        + \frac\lambda2 \sum_u \| p_u - mean_{v \in S_u}\, p_v \|^2
        + \frac{\lambda_1}2 (\|P\|^2 + \|Q\|^2 + \|W\|^2)

    ``ARMF()`` adds biases and averages Gibbs samples. A user's prior leans towards their similar
    friends, those they trust and those who trust them, each by a learnt share.

    Shapes: a graph in; ``"user"`` and ``"item"`` out, each ``[nodes, width]`` with the biases.
    """

    uses = (TRUSTS,)
    published = PUBLISHED | PUBLISHED_WALKS | {"social_weight": 10.0}

    bilinear = True

    def neighbours(self, graph: HeteroData) -> list[Neighbours]:
        return _friends_and_trust(self, graph)

    def social_penalty(self) -> Tensor:
        return _deviation(self.user, self.social_edges).square().sum()


class NEMF(Factorization, settings=CoRatingWalks):
    r"""The ablation of :class:`ARMF` without its matrix :math:`W`, from the same paper.

    .. math:: \hat r_{ui} = p_u^\top q_i

    Under Gibbs sampling, that is an isotropic prior.

    Shapes: a graph in; ``"user"`` and ``"item"`` out, each ``[nodes, width]`` with the biases.
    """

    uses, published = ARMF.uses, ARMF.published

    def neighbours(self, graph: HeteroData) -> list[Neighbours]:
        return _friends_and_trust(self, graph)

    def social_penalty(self) -> Tensor:
        return _deviation(self.user, self.social_edges).square().sum()


def _friends_and_trust(model: Factorization, graph: HeteroData) -> list[Neighbours]:
    walk = (VDWalk if model.sampler == "vdwalk" else DeepWalk)(model.walks, model.walk_length)
    nearest = SimilarFriends(walk, model.friends, model.walk_width, raters_only=not model.descends)
    network = PseudoSimilar(model.min_shared, model.like_above)
    trust, users = edges(graph, TRUSTS), model.sizes.users
    # The fewer ratings a user has, the more of their walks began along trust.
    by_trust = trust.flatten().bincount(minlength=users)
    by_rating = graph[RATES].edge_index[0].bincount(minlength=users)
    inferred = by_trust / (by_trust + by_rating).clamp(min=1)
    weight = graph[TRUSTS].get("weight") if trust.numel() else None
    return [
        Neighbours(similar_friends(graph, network, nearest, model.exact), inferred=inferred),
        Neighbours(trust, weight),
        Neighbours(trust.flip(0), weight),
    ]
