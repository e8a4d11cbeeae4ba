"""Attention over edges with several heads, whose outputs are concatenated."""

from typing import Any

import torch
from torch import Tensor, nn

from graphrec.errors import require_count
from graphrec.nn.base import Edges, Features, FusedMessagePassing
from graphrec.ops import Adjacency, additive_shares, dot_shares


class _AttentionConv(FusedMessagePassing):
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
        self.widths = widths if self.flow == "source_to_target" else widths[::-1]
        self.value = nn.Linear(self.widths[0], heads * out_channels, bias=False)
        self.dropout = nn.Dropout(dropout)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for weight in self.parameters():
            nn.init.xavier_uniform_(weight)

    def forward(self, x: Features, edge_index: Edges) -> Tensor:
        adjacency, sent, own = self.connect(x, edge_index)
        if not self.explain:  # PyG's masks follow the caller's order of edges
            adjacency = adjacency.by_target
        value = self._by_head(self.value(sent))
        shares = self.dropout(self.shares(adjacency, sent, own))
        return self.exchange(adjacency, value, shares).flatten(1)

    def shares(self, adjacency: Adjacency, sent: Tensor, own: Tensor) -> Tensor:
        """The attention on each edge, ``[edges, heads]``."""
        raise NotImplementedError

    def _by_head(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, self.out_channels))


class AdditiveAttentionConv(_AttentionConv):
    r"""Graph attention (Velickovic et al., 2018): ``GATConv`` without its self-loops and bias.

    .. math::
        y_i = \sum_{j \to i} softmax_j(LeakyReLU(a^\top W x_j + b^\top W x_i))\, W x_j

    Args:
        in_channels: One width, or a pair for a bipartite graph, whose receivers then have their
            own ``W``.
        out_channels: The width of each head.
        dropout: The chance of dropping an edge's attention in training.

    Shapes: ``[nodes, in_channels]`` in, ``[receivers, heads * out_channels]`` out.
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
        self.own = self.value
        if not isinstance(in_channels, int):
            self.own = nn.Linear(self.widths[1], heads * out_channels, bias=False)
        self.source_attention = nn.Parameter(torch.empty(heads, out_channels))
        self.target_attention = nn.Parameter(torch.empty(heads, out_channels))
        self.reset_parameters()

    def shares(self, adjacency: Adjacency, sent: Tensor, own: Tensor) -> Tensor:
        # Folding each attention vector into W first leaves one small product for each end.
        source, target = (
            torch.einsum("hc,hci->hi", attention, linear.weight.unflatten(0, attention.shape))
            for attention, linear in (
                (self.source_attention, self.value),
                (self.target_attention, self.own),
            )
        )
        if own is sent:
            ends = (sent @ torch.cat([source, target]).T).chunk(2, 1)
        else:
            ends = sent @ source.T, own @ target.T
        return additive_shares(adjacency, ends[0], ends[1], self.negative_slope)


class DotAttentionConv(_AttentionConv):
    r"""Scaled dot-product attention: ``TransformerConv`` without its root weight and biases.

    .. math:: y_i = \sum_{j \to i} softmax_j((Q x_i)^\top K x_j / \sqrt{d})\, V x_j

    The arguments and shapes are those of :class:`AdditiveAttentionConv`.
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
        self.key, self.query = (nn.Linear(n, heads * out_channels, bias=False) for n in self.widths)
        self.reset_parameters()

    def shares(self, adjacency: Adjacency, sent: Tensor, own: Tensor) -> Tensor:
        return dot_shares(adjacency, self._by_head(self.key(sent)), self._by_head(self.query(own)))
