from torch import Tensor
from torch_geometric.typing import OptTensor

from graphrec.nn.base import Edges, Features, FusedMessagePassing, pair


class PathConv(FusedMessagePassing):
    r"""One step of a path: the sum of the messages that reach a node, and their length.

    .. math:: y_i = \sum_{j \to i} w_{ji}\, x_j, \qquad z_i = \sqrt{\sum_{j \to i} (w_{ji}\, x_j)^2}

    Together they tell one strong message from many weak ones. The layer has no weights. In
    :class:`~graphrec.models.PathRanker` each column of ``x`` is what one user sends.

    Args:
        **kwargs: Arguments of ``MessagePassing``, such as ``flow``.

    Shapes:
        - input: ``x`` ``[nodes, width]`` or a pair, ``edge_index`` ``[2, edges]``, ``edge_weight``
          ``[edges]``
        - output: two of ``[nodes, width]``
    """

    def forward(
        self,
        x: Features,
        edge_index: Edges,
        edge_weight: OptTensor = None,
        size: tuple[int, int] | None = None,
    ) -> tuple[Tensor, Tensor]:
        edges = self.adjacency(x, edge_index, size)
        squares = tuple(None if each is None else each.square() for each in pair(x))
        squared = None if edge_weight is None else edge_weight.square()
        summed = self.propagate(edges, x=pair(x), edge_weight=edge_weight)
        return summed, self.propagate(edges, x=squares, edge_weight=squared).sqrt()
