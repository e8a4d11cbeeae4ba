from torch_geometric.data import HeteroData

from graphrec.models.base import Model
from graphrec.models.export import as_factors
from graphrec.models.objectives import State
from graphrec.nn import views
from graphrec.serving import Scorer


class ItemPop(Model):
    r"""Every user gets the items that most users like.

    .. math:: s_{ui} = |\{v : v \text{ likes } i\}|

    Shapes: a graph in; ``"user"`` and ``"item"`` out, each with one column.
    """

    def forward(self, graph: HeteroData) -> State:
        fans = views.item_degree(graph)
        return {
            "user": fans.new_ones(self.sizes.users, 1),
            "item": fans[:, None],
            "cold_start": fans,
        }

    def export(self, graph: HeteroData) -> Scorer:
        return as_factors(self, graph, embedding=None)
