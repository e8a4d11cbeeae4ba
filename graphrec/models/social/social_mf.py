from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data import TRUSTS
from graphrec.models.factorization.base import PUBLISHED, Factorization
from graphrec.models.factorization.social_prior import Neighbours
from graphrec.nn import SocialDeviation

_deviation = SocialDeviation()


class SocialMF(Factorization):
    r"""A user is near the weighted mean of those they trust (Jamali and Ester, 2010).

    Where a truster's weights :math:`t_{uv}` sum to 1, the published social term is

    .. math:: \sum_u \|p_u - \sum_v t_{uv} p_v\|^2

    Shapes: a graph in; ``"user"`` and ``"item"`` out, each ``[nodes, width]`` with the biases.
    """

    needs = (TRUSTS,)
    published = PUBLISHED | {"social_weight": 10.0}

    def neighbours(self, graph: HeteroData) -> list[Neighbours]:
        return [Neighbours(graph[TRUSTS].edge_index, graph[TRUSTS].get("weight"))]

    def social_penalty(self) -> Tensor:
        return _deviation(self.user, self.social_edges).square().sum()
