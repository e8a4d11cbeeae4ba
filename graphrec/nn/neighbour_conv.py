from typing import Any, Literal

from torch import Tensor

from graphrec.errors import InputError
from graphrec.nn.base import Edges, Features, FusedMessagePassing
from graphrec.ops import Adjacency, neighbour_sum


class NeighbourConv(FusedMessagePassing):
    r"""The weighted sum or mean of each node's neighbours. It has no parameters.

    .. math::
        y_i = \sum_{j \to i} w_{ji}\, x_j \quad \text{or} \quad
        y_i = \sum_{j \to i} w_{ji}\, x_j \Big/ \sum_{j \to i} w_{ji}

    A node with no incoming edge gets zeros. Gradients reach ``x`` and ``edge_weight``.

    Args:
        aggr: ``"sum"``, or ``"mean"`` to divide the aggregated messages by their total weight.
        **kwargs: Arguments of ``MessagePassing``, such as ``flow``.

    Shapes:
        - input: ``x`` ``[nodes, width]`` or a pair, ``edge_index`` ``[2, edges]``, ``edge_weight``
          ``[edges]`` (optional), and ``size`` if the receivers have no features
        - output: ``[receivers, width]``
    """

    def __init__(self, aggr: Literal["sum", "mean"] = "sum", **kwargs: Any) -> None:
        if aggr not in ("sum", "mean"):
            raise InputError(f"aggr must be 'sum' or 'mean', not {aggr!r}")
        super().__init__(**kwargs)
        self.averages = aggr == "mean"

    def forward(
        self,
        x: Features,
        edge_index: Edges,
        edge_weight: Tensor | None = None,
        size: tuple[int, int] | None = None,
    ) -> Tensor:
        edges = self.adjacency(x, edge_index, size)
        out = self.propagate(edges, x=x, edge_weight=edge_weight)
        if self.averages:
            return per_weight(out, total_weight(self.oriented(edges), edge_weight))
        return out


def total_weight(adjacency: Adjacency, edge_weight: Tensor | None) -> Tensor:
    """``[receivers, 1]``: the summed weight of each one's edges."""
    if edge_weight is None:
        return adjacency.degree[:, None]
    return neighbour_sum(adjacency, edge_weight.new_ones(adjacency.size[0], 1), edge_weight)


def per_weight(summed: Tensor, total: Tensor) -> Tensor:
    return (summed / total.where(total != 0, 1)).to(summed.dtype)
