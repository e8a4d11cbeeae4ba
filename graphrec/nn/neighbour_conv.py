from typing import Any, Literal

from torch import Tensor

from graphrec.errors import InputError
from graphrec.nn.base import Edges, Features, FusedMessagePassing
from graphrec.ops import Adjacency, neighbour_sum


class NeighbourConv(FusedMessagePassing):
    r"""The weighted sum :math:`\sum_{j \to i} w_{ji} x_j`, or that over :math:`\sum_j w_{ji}`.

    A node with no incoming edge gets zeros. Gradients reach ``x`` and ``edge_weight``.

    Shapes: ``x`` is ``[nodes, width]``, ``edge_weight`` is ``[edges]``.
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
        adjacency, sent, _ = self.connect(x, edge_index, size)
        summed = self.exchange(adjacency, sent, edge_weight)
        return per_weight(summed, total_weight(adjacency, edge_weight)) if self.averages else summed


def total_weight(adjacency: Adjacency, edge_weight: Tensor | None) -> Tensor:
    """``[receivers, 1]``: the summed weight of each one's edges."""
    if edge_weight is None:
        return adjacency.degree[:, None]
    return neighbour_sum(adjacency, edge_weight.new_ones(adjacency.size[0], 1), edge_weight)


def per_weight(summed: Tensor, total: Tensor) -> Tensor:
    return (summed / total.where(total != 0, 1)).to(summed.dtype)
