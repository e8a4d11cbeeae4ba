from typing import ClassVar

from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data import TRUSTS, Sizes, edges
from graphrec.models.neural.ncf import NCF
from graphrec.nn import NeighbourConv
from graphrec.ops import Adjacency


class SNCF(NCF):
    """NCF in which a user's input adds the mean embedding of those whom they trust."""

    uses: ClassVar = (TRUSTS,)

    def build(self, sizes: Sizes) -> None:
        super().build(sizes)
        self.average = NeighbourConv("mean", flow="target_to_source")

    def prepare(self, graph: HeteroData) -> None:
        super().prepare(graph)
        self.trust = Adjacency(edges(graph, TRUSTS), self.sizes.users)

    def user_input(self) -> Tensor:
        return self.user + self.average(self.user, self.trust)
