from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.models.factorization.base import PUBLISHED, Factorization
from graphrec.nn import views


class BiasedMF(Factorization):
    r"""Matrix factorisation with biases (Koren, Bell and Volinsky, 2009).

    .. math:: \hat r_{ui} = \mu + b_u + b_i + p_u^\top q_i

    The published objective counts a node's norm once for each of its ratings.

    Shapes: a graph in; ``"user"`` and ``"item"`` out, each ``[nodes, width]`` with the biases.
    """

    published = PUBLISHED | {"biases": True, "regularization": 0.1}

    def norms(self, graph: HeteroData) -> Tensor:
        return norms_by_rating(self, graph)


def norms_by_rating(model: Factorization, graph: HeteroData) -> Tensor:
    to_items, to_users = views.likes(graph)
    user = model.user.square().sum(1) + model.user_bias.square().flatten()
    item = model.item.square().sum(1) + model.item_bias.square().flatten()
    return to_users.degree @ user + to_items.degree @ item
