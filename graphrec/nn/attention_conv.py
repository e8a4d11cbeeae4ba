"""Attention over edges with several heads, whose outputs are concatenated."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parameter import UninitializedParameter
from torch_geometric.nn import Linear

from graphrec.errors import require_count
from graphrec.nn.base import Edges, Features, FusedMessagePassing, pair
from graphrec.ops import Adjacency, additive_shares, dot_shares


class _AttentionConv(FusedMessagePassing):
    """``message`` gets the values as ``x_j``, and the attention as ``edge_weight``."""

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        heads: int,
        dropout: float,
        **kwargs: Any,
    ) -> None:
        require_count("heads", heads)
        require_count("out_channels", out_channels)
        super().__init__(**kwargs)
        self.in_channels, self.out_channels, self.heads = in_channels, out_channels, heads
        widths = (in_channels, in_channels) if isinstance(in_channels, int) else in_channels
        self.widths = self.oriented(tuple(widths))
        self.value = self._linear(self.widths[0])
        self.dropout = nn.Dropout(dropout)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for weight in self.parameters():
            if not isinstance(weight, UninitializedParameter):
                nn.init.xavier_uniform_(weight)

    def forward(self, x: Features, edge_index: Edges) -> Tensor:
        edges = self.oriented(self.adjacency(x, edge_index))
        senders, receivers = self.oriented(pair(x))
        if self.is_fused:  # masks and hooks expect the caller's order of edges
            edges = edges.by_target
        value = self._by_head(self.value(senders))
        alpha = self.dropout(self.shares(edges, senders, receivers))
        values = self.oriented((value, value if receivers is senders else None))
        return self.propagate(self.oriented(edges), x=values, edge_weight=alpha).flatten(1)

    def shares(self, adjacency: Adjacency, senders: Tensor, receivers: Tensor) -> Tensor:
        """The attention coefficient of each edge and head, ``[edges, heads]``."""
        raise NotImplementedError

    def _linear(self, width: int) -> Linear:
        return Linear(width, self.heads * self.out_channels, False, weight_initializer="glorot")

    def _by_head(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, self.out_channels))


class AdditiveAttentionConv(_AttentionConv):
    r"""Graph attention: PyG's ``GATConv`` without its self-loops and bias.

    Velickovic et al., 2018, "Graph Attention Networks".

    .. math::
        y_i = \sum_{j \to i} softmax_j(LeakyReLU(a^\top W x_j + b^\top W x_i))\, W x_j

    Args:
        in_channels: The width of the input, or -1 to take it from the first call. With a pair of
            widths, for a bipartite graph, the receivers have their own :math:`W`.
        out_channels: The width of each head.
        heads: The number of heads, whose outputs are concatenated.
        negative_slope: The slope of the LeakyReLU below zero.
        dropout: The chance of dropping an attention coefficient in training.
        **kwargs: Arguments of ``MessagePassing``, such as ``flow``.

    Shapes:
        - input: ``x`` ``[nodes, in_channels]`` or a pair, ``edge_index`` ``[2, edges]``
        - output: ``[receivers, heads * out_channels]``
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        heads: int = 1,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_channels, out_channels, heads, dropout, **kwargs)
        self.negative_slope = negative_slope
        self.own = self.value if isinstance(in_channels, int) else self._linear(self.widths[1])
        self.source_attention = nn.Parameter(torch.empty(heads, out_channels))
        self.target_attention = nn.Parameter(torch.empty(heads, out_channels))
        self.reset_parameters()

    def shares(self, adjacency: Adjacency, senders: Tensor, receivers: Tensor) -> Tensor:
        if isinstance(self.own.weight, UninitializedParameter):
            self.own(receivers[:0])  # a lazy layer takes its width from its first call
        # Folding each attention vector into W first leaves one small product for each end.
        source, target = (
            torch.einsum("hc,hci->hi", attention, linear.weight.unflatten(0, attention.shape))
            for attention, linear in (
                (self.source_attention, self.value),
                (self.target_attention, self.own),
            )
        )
        if receivers is senders:
            ends = (senders @ torch.cat([source, target]).T).chunk(2, 1)
        else:
            ends = senders @ source.T, receivers @ target.T
        return additive_shares(adjacency, ends[0], ends[1], self.negative_slope)


class DotAttentionConv(_AttentionConv):
    r"""Scaled dot-product attention: PyG's ``TransformerConv`` without root weight and biases.

    Shi et al., 2021, "Masked Label Prediction: Unified Message Passing Model for Semi-Supervised
    Classification".

    .. math:: y_i = \sum_{j \to i} softmax_j((Q x_i)^\top K x_j / \sqrt{d})\, V x_j

    Args:
        in_channels: The width of the input, a pair of widths for a bipartite graph, or -1 to take
            them from the first call.
        out_channels: The width of each head, :math:`d`.
        heads: The number of heads, whose outputs are concatenated.
        dropout: The chance of dropping an attention coefficient in training.
        **kwargs: Arguments of ``MessagePassing``, such as ``flow``.

    Shapes:
        - input: ``x`` ``[nodes, in_channels]`` or a pair, ``edge_index`` ``[2, edges]``
        - output: ``[receivers, heads * out_channels]``
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        heads: int = 1,
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_channels, out_channels, heads, dropout, **kwargs)
        self.key, self.query = map(self._linear, self.widths)
        self.reset_parameters()

    def shares(self, adjacency: Adjacency, senders: Tensor, receivers: Tensor) -> Tensor:
        key, query = self._by_head(self.key(senders)), self._by_head(self.query(receivers))
        return dot_shares(adjacency, key, query)
