from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu_

from graphrec.errors import InputError, require_count
from graphrec.nn import functional
from graphrec.nn.base import Edges, Features, FusedMessagePassing, pair
from graphrec.ops import Adjacency, at_targets, edge_add, segment_softmax, segment_sum
from graphrec.ops.traced import as_adjacency


class RatingConv(FusedMessagePassing):
    r"""Message passing with a channel for each rating level, as in GC-MC and KGCMC.

    van den Berg, Kipf and Welling, 2017, "Graph Convolutional Matrix Completion".

    .. math:: \mu_i^r = \sum_{j \to i \text{ of level } r} \alpha_{ij} z_j^r

    The coefficients :math:`\alpha` of all a node's edges, whatever their levels, sum to 1.
    ``message`` gets them as ``edge_weight``, and its nodes are pairs of a node and a level.

    Args:
        width: The width of each level's features.
        attention: Whether :math:`\alpha` is the softmax of
            :math:`LeakyReLU(a^\top [z_i^r ; z_j^r])`. Otherwise a node's edges weigh the same.
        **kwargs: Arguments of ``MessagePassing``, such as ``flow``.

    Shapes:
        - input: ``x`` ``[nodes, levels, width]`` or a pair, ``edge_index`` ``[2, edges]``,
          ``level`` ``[edges]``, ``keep`` ``[edges]`` (optional)
        - output: ``[receivers, levels, width]``
    """

    def __init__(self, width: int, attention: bool = True, **kwargs: Any) -> None:
        require_count("width", width)
        super().__init__(**kwargs)
        self.attention = nn.Parameter(torch.zeros(2, width)) if attention else None

    def reset_parameters(self) -> None:
        super().reset_parameters()
        if self.attention is not None:
            nn.init.zeros_(self.attention)

    def __repr__(self) -> str:  # PyG's would take the method below for a width
        return f"{type(self).__name__}(attention={self.attention is not None})"

    @staticmethod
    def channels(edges: Adjacency, level: Tensor, levels: int) -> Adjacency:
        """The edges between pairs of a node and a level, to give in place of ``level``."""
        is_valid = (level >= 0) & (level < levels)
        if level.shape != (len(edges),) or not (torch.compiler.is_compiling() or is_valid.all()):
            raise InputError(f"each edge needs a level from 0 to {levels - 1}")
        # A compiled graph cannot branch on values, but the adjacency refuses a negative index.
        edge_index = (edges.edge_index * levels + level).where(is_valid, -1)
        return as_adjacency(edge_index, [n * levels for n in edges.size])

    def forward(
        self,
        x: Features,
        edge_index: Edges,
        level: Tensor | Adjacency,
        keep: Tensor | None = None,
        dropout: float = 0.0,
    ) -> Tensor:
        """Pass each edge's message in the channel of its rating.

        Args:
            x: Each node's features for each level.
            edge_index: The rated pairs.
            level: Each edge's rating, numbered from 0, or the result of :meth:`channels`.
            keep: A mask of the edges that carry messages.
            dropout: The share of the senders that are dropped after the coefficients are set.
        """
        given, (senders, receivers) = self.adjacency(x, edge_index), self.oriented(pair(x))
        if isinstance(level, Tensor):
            level = self.channels(given, level, senders.shape[1])
        edges, channels = self.oriented(given), as_adjacency(level)
        z_j, z_i = senders.flatten(0, 1), None if receivers is None else receivers.flatten(0, 1)
        if self.attention is None:
            counted = z_j.new_ones(len(edges)) if keep is None else keep.to(z_j.dtype)
            alpha = counted / at_targets(edges, segment_sum(edges, counted).clamp(min=1))
        elif z_i is None:
            raise InputError("attention needs features for both ends of the edges")
        else:
            ends = z_j @ self.attention[:1].T, z_i @ self.attention[1:].T
            logits = leaky_relu_(edge_add(self.oriented(channels), *ends), 0.2).flatten()
            alpha = segment_softmax(
                edges, logits if keep is None else logits.where(keep, -torch.inf)
            )
        if dropout:
            alpha = alpha * functional.dropout(z_j.new_ones(len(senders)), dropout)[edges.source]
        out = self.propagate(channels, x=self.oriented((z_j, z_i)), edge_weight=alpha)
        return out.view(-1, *senders.shape[1:])
