from typing import ClassVar

from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.transforms import BaseTransform

from graphrec.data import SIMILAR, TRUSTS, Sizes
from graphrec.models.factorization.base import PUBLISHED, Factorization
from graphrec.models.factorization.pull import Ties
from graphrec.nn import SocialDistance
from graphrec.transforms import TrustSimilarity


class SocialReg(Factorization):
    r"""A user is near each one they trust, the more so if they rate alike (Ma et al., 2011).

    The published term is :math:`\sum_{u \to v} sim_{uv} \|p_u - p_v\|^2`.
    """

    needs: ClassVar = (TRUSTS,)
    published: ClassVar = PUBLISHED | {"social_weight": 10.0}

    def transforms(self) -> list[BaseTransform]:
        return [TrustSimilarity()]

    def build(self, sizes: Sizes) -> None:
        super().build(sizes)
        self.distance = SocialDistance()

    def ties(self, graph: HeteroData) -> list[Ties]:
        return [Ties(graph[SIMILAR].edge_index, graph[SIMILAR].weight)]

    def social_penalty(self) -> Tensor:
        return self.distance(self.user, self.neighbours).sum()
