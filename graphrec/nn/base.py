"""What the layers share: their inputs, and the fused way of passing messages."""

from typing import Any

from torch import Tensor
from torch_geometric.nn import MessagePassing

from graphrec.errors import InputError
from graphrec.ops import Adjacency, neighbour_sum

Features = Tensor | tuple[Tensor, Tensor | None]
Edges = Tensor | Adjacency


class FusedMessagePassing(MessagePassing):
    """A layer whose messages are weighted node values, summed without being stored.

    Features are one tensor, or a pair for the two rows of a bipartite ``edge_index``. Edges are
    a plain ``edge_index``, which is sorted on each call, or an :class:`~graphrec.ops.Adjacency`.
    Under PyG's ``explain`` the layer takes the ordinary ``propagate``, where masks apply.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(aggr="sum", node_dim=0, **kwargs)

    def connect(
        self, x: Features, edge_index: Edges, size: tuple[int, int] | None = None
    ) -> tuple[Adjacency, Tensor, Any]:
        """The edges in the direction of ``flow``, and the features of senders and of receivers."""
        ends = (x, x) if isinstance(x, Tensor) else x
        if isinstance(edge_index, Tensor):
            if size is None and (ends[0] is None or ends[1] is None):
                raise InputError("give size, or features for both ends of the edges")
            edge_index = Adjacency(
                edge_index, size or [len(end) for end in ends if end is not None]
            )
        if self.flow == "target_to_source":
            edge_index, ends = edge_index.flipped, ends[::-1]  # type: ignore[assignment]
        return edge_index, *ends

    def exchange(self, adjacency: Adjacency, x: Tensor, weight: Tensor | None = None) -> Tensor:
        """Each receiver's sum of ``weight * x`` over its edges."""
        if not self.explain:
            return neighbour_sum(adjacency, x, weight)
        weight = x.new_ones(len(adjacency)) if weight is None else weight
        if adjacency.weight is not None:
            weight = (weight.movedim(0, -1) * adjacency.weight).movedim(-1, 0)
        given = adjacency if self.flow == "source_to_target" else adjacency.flipped
        values = (x, None) if given is adjacency else (None, x)
        return self.propagate(given.edge_index, x=values, weight=weight, size=given.size)

    def message(self, x_j: Tensor, weight: Tensor) -> Tensor:
        return x_j * weight.view(*weight.shape, *[1] * (x_j.dim() - weight.dim()))
