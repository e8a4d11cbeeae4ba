from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data import TRUSTS
from graphrec.models.neural.ncf import NCF
from graphrec.nn import NeighbourConv, views

_average = NeighbourConv("mean", flow="target_to_source")


class SNCF(NCF):
    r"""Social NCF, a baseline of Chen et al. (2019): a user's input adds those whom they trust.

    .. math:: p'_u = p_u + mean_{u \to v}\, p_v

    Shapes: as for :class:`NCF`.
    """

    uses = (TRUSTS,)

    def user_input(self, graph: HeteroData) -> Tensor:
        return self.user + _average(self.user, views.trust(graph))
