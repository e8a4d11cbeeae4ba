import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from graphrec.nn import views
from graphrec.nn.functional import table_rows


class NodeEmbeddings(nn.Module):
    """A learnt vector for each user and then each item, in one table. Entities may follow.

    Args:
        users: The number of users.
        others: The number of the other nodes.
        width: The length of a vector.
        scale: The standard deviation of the first vectors.

    Shapes: a graph in, ``[its users + its items, width]`` out.
    """

    holds_embeddings = True  # so its weights take the full learning rate

    def __init__(self, users: int, others: int, width: int, scale: float = 0.1) -> None:
        super().__init__()
        self.users, self.scale = users, scale
        self.table = nn.Parameter(scale * torch.randn(users + others, width))

    def reset_parameters(self) -> None:
        nn.init.normal_(self.table, std=self.scale)

    def forward(self, graph: HeteroData, with_users: bool = True) -> Tensor:
        """Without ``with_users`` the users' rows are zeros, so a user is only what they liked."""
        users, items = views.node_ids(graph, "user"), views.node_ids(graph, "item")
        x = self.table if users is None or items is None else self.rows(users, items)
        count = graph["user"].num_nodes
        return x if with_users else nn.functional.pad(x[count:], (0, 0, count, 0))

    def rows(self, users: Tensor, items: Tensor) -> Tensor:
        """The vectors of some users and then some items, by their indices in the whole graph."""
        return table_rows(self.table, torch.cat([users, self.users + items]))
