from typing import Any

from torch import Tensor

from graphrec.errors import InputError, require_count
from graphrec.nn.base import Edges, FusedMessagePassing
from graphrec.ops import diffuse


class LightConv(FusedMessagePassing):
    r"""LightGCN's whole encoder: the mean of the embeddings after 0 to :math:`L` propagations.

    He et al., 2020, "LightGCN: Simplifying and Powering Graph Convolution Network for
    Recommendation".

    .. math:: Y = \frac{1}{L + 1} \sum_{l=0}^{L} (D^{-1/2} A D^{-1/2})^l X

    Number users and items in one range, and list each interaction in both directions. An
    ``Adjacency`` is normalised only once, and with ``normalize=False`` its weights are taken as
    they are.

    Args:
        layers: The number of propagations, :math:`L`.
        **kwargs: Arguments of ``MessagePassing``, such as ``flow``.

    Shapes:
        - input: ``x`` ``[nodes, width]``, ``edge_index`` ``[2, edges]``
        - output: ``[nodes, width]``
    """

    def __init__(self, layers: int = 3, **kwargs: Any) -> None:
        require_count("layers", layers, least=0)
        super().__init__(**kwargs)
        self.layers = layers

    def forward(self, x: Tensor, edge_index: Edges, normalize: bool = True) -> Tensor:
        if not isinstance(x, Tensor):
            raise InputError(
                "LightConv takes one tensor of nodes, not a bipartite pair: concatenate the users "
                "and items, and list each edge in both directions"
            )
        edges = self.adjacency(x, edge_index)
        if edges.size != (len(x), len(x)):
            raise InputError(f"LightConv needs edges among the {len(x)} nodes of x, not {edges}")
        edges = edges.normalized if normalize else edges
        if self._is_unchanged():  # the loop below, in place, which saves a tenth of a training step
            return diffuse(self.oriented(edges), x, self.layers)
        total = x
        for _ in range(self.layers):
            x = self.propagate(edges, x=x)
            total = total + x
        return total / (self.layers + 1)

    def _is_unchanged(self) -> bool:
        """Whether no hook or override waits for a single propagation."""
        cls, base = type(self), FusedMessagePassing
        return (
            self.is_fused
            and not any(self._hooks.values())
            and cls.propagate is base.propagate
            and cls.message_and_aggregate is base.message_and_aggregate
        )
