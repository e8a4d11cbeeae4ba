from typing import ClassVar

from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data import TRUSTS, Sizes
from graphrec.models.factorization.base import PUBLISHED, Factorization
from graphrec.models.factorization.pull import Ties
from graphrec.nn import SocialDeviation


class SocialMF(Factorization):
    r"""A user is near the weighted mean of those they trust (Jamali and Ester, 2010).

    The published term is :math:`\sum_u \|p_u - \sum_v t_{uv} p_v\|^2`, where a truster's weights
    sum to 1.
    """

    needs: ClassVar = (TRUSTS,)
    published: ClassVar = PUBLISHED | {"social_weight": 10.0}

    def build(self, sizes: Sizes) -> None:
        super().build(sizes)
        self.deviation = SocialDeviation()

    def ties(self, graph: HeteroData) -> list[Ties]:
        return [Ties(graph[TRUSTS].edge_index, graph[TRUSTS].get("weight"))]

    def social_penalty(self) -> Tensor:
        return self.deviation(self.user, self.neighbours).square().sum()
