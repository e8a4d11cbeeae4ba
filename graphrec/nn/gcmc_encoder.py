import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from graphrec.data import RATES
from graphrec.nn import views
from graphrec.nn.functional import dropout
from graphrec.nn.rating_conv import RatingConv
from graphrec.ops import Adjacency


class GCMCEncoder(nn.Module):
    r"""The encoder of graph convolutional matrix completion (van den Berg et al., 2017).

    Users and items exchange messages through a :class:`RatingConv`, with a channel for each rating
    level :math:`r` and a learnt vector :math:`W^r_j` for each node and level. As published:

    .. math:: h_i = W\, relu(accum_r \sum_{j \in N^r_i} \alpha_{ij} W^r_j)

    The linear form starts from embeddings :math:`x^0`, and adds up all its layers:

    .. math:: h_i = \sum_l x^l_i, \quad x^{l+1}_i = \sum_{j} \alpha_{ij} (x^l_j + [l = 0]\, W^r_j)

    Args:
        nodes: The number of users and items together.
        levels: The number of rating levels; 1 for likes.
        width: The length of the output.
        layers: The number of linear layers, or ``None`` for the published form.
        hidden: The width of a channel in the published form.
        ordinal: Whether a level's vector is the sum of its own and all lower levels', and the
            channels are added. Otherwise they are independent, and concatenated.
        attention: Whether :math:`\alpha` is learnt, or equal for all of a node's edges. With it,
            users and items also have a :math:`W` each.
        node_dropout: The share of the nodes that send nothing in training.
        dropout: The share of the features that are dropped before :math:`W`.

    Shapes: ``[users + items, width]`` and a graph in, ``[seed users, width]`` and
    ``[seed items, width]`` out.
    """

    holds_embeddings = True  # so its own weights take the full learning rate

    def __init__(
        self,
        nodes: int,
        levels: int,
        width: int,
        layers: int | None,
        hidden: int = 100,
        ordinal: bool = True,
        attention: bool = False,
        node_dropout: float = 0.0,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.levels, self.layers, self.ordinal = levels, layers, ordinal
        self.node_dropout, self.dropout = node_dropout, dropout
        channel = width if layers else hidden
        self.to_users, self.to_items = (RatingConv(channel, attention) for _ in range(2))
        if levels > 1 or not layers:
            self.by_level = nn.Parameter(torch.zeros(nodes, levels, channel))
        if not layers:
            nn.init.xavier_uniform_(self.by_level.data.flatten(1))
            joined = hidden if ordinal else hidden * levels
            self.user_dense = nn.Linear(joined, width, bias=False)
            self.item_dense = nn.Linear(joined, width, bias=False) if attention else self.user_dense

    def forward(self, x: Tensor, graph: HeteroData) -> tuple[Tensor, Tensor]:
        if not self.layers:
            user, item = self._convolve(self._level_vectors(), graph)
            user, item = user[views.seeds(graph, "user")], item[views.seeds(graph, "item")]
            return self.user_dense(self._activate(user)), self.item_dense(self._activate(item))
        total = x
        for layer in range(self.layers):
            channels = x[:, None].expand(-1, self.levels, -1)
            if layer == 0 and self.levels > 1:
                channels = channels + self._level_vectors()
            x = torch.cat(self._convolve(channels, graph)).sum(1)
            total = total + x
        return views.seed_rows(graph, total)

    def _level_vectors(self) -> Tensor:
        return self.by_level.cumsum(1) if self.ordinal else self.by_level

    def _activate(self, channels: Tensor) -> Tensor:
        joined = channels.sum(1) if self.ordinal else channels.flatten(1)
        return dropout(joined.relu(), self.dropout, self.training)

    def _convolve(self, channels: Tensor, graph: HeteroData) -> tuple[Tensor, Tensor]:
        """What users and what items receive, ``[nodes, levels, width]``."""
        to_items, to_users = by_level = views.likes(graph)
        if self.levels > 1:
            by_level = self._edges_by_level(graph, to_items)
        user, item = channels.split(to_items.size)
        options = graph[RATES].get("edge_mask"), self.node_dropout * self.training
        return (
            self.to_users((item, user), to_users, by_level[1], *options),
            self.to_items((user, item), to_items, by_level[0], *options),
        )

    def _edges_by_level(self, graph: HeteroData, edges: Adjacency) -> tuple[Adjacency, Adjacency]:
        level = views.levels(graph)[0]
        found = views.cached(
            level, edges.size, lambda: RatingConv.channels(edges, level, self.levels)
        )
        return found, found.flipped
