from copy import copy

from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data import SIMILAR, TRUSTS
from graphrec.models.factorization.base import PUBLISHED, Factorization
from graphrec.models.factorization.social_prior import Neighbours
from graphrec.nn import SocialDistance
from graphrec.transforms import TrustSimilarity

_distance = SocialDistance()


class SocialReg(Factorization):
    r"""A user is near each one they trust, the more so if they rate alike (Ma et al., 2011).

    The published social term is

    .. math:: \sum_{u \to v} sim_{uv} \|p_u - p_v\|^2

    Shapes: a graph in; ``"user"`` and ``"item"`` out, each ``[nodes, width]`` with the biases.
    """

    needs = (TRUSTS,)
    published = PUBLISHED | {"social_weight": 10.0}

    def neighbours(self, graph: HeteroData) -> list[Neighbours]:
        found = TrustSimilarity()(copy(graph).cpu()).to(graph[TRUSTS].edge_index.device)
        return [Neighbours(found[SIMILAR].edge_index, found[SIMILAR].weight)]

    def social_penalty(self) -> Tensor:
        return _distance(self.user, self.social_edges).sum()
