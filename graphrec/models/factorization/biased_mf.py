from typing import ClassVar

from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data import RATES
from graphrec.models.factorization.base import PUBLISHED, Factorization


class BiasedMF(Factorization):
    r"""Matrix factorisation with biases: :math:`\mu + b_u + b_i + p_u^\top q_i`.

    The published objective (Koren et al., 2009) counts a node's norm once for each rating.
    """

    published: ClassVar = PUBLISHED | {"biases": True, "regularization": 0.1}

    def prepare(self, graph: HeteroData) -> None:
        super().prepare(graph)
        ends = zip(graph[RATES].edge_index, self.sizes, strict=False)
        self.degrees = [end.bincount(minlength=count).float() for end, count in ends]

    def norms(self) -> Tensor:
        user = self.user.square().sum(1) + self.user_bias.square().flatten()
        item = self.item.square().sum(1) + self.item_bias.square().flatten()
        return self.degrees[0] @ user + self.degrees[1] @ item
