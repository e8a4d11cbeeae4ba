from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu_

from graphrec.errors import InputError
from graphrec.nn import functional
from graphrec.nn.base import Edges, Features, FusedMessagePassing
from graphrec.ops import Adjacency, at_targets, edge_add, segment_softmax, segment_sum


class RatingConv(FusedMessagePassing):
    r"""Message passing with a channel for each rating level, as in GC-MC and KGCMC.

    .. math:: \mu_i^r = \sum_{j \to i \text{ of level } r} \alpha_{ij} z_j^r

    The shares :math:`\alpha` of all a node's edges, whatever their levels, sum to 1. They are
    equal, or with ``attention`` the softmax of :math:`LeakyReLU(a^\top [z_i^r ; z_j^r])`.

    Shapes: ``[nodes, levels, width]`` in and out.
    """

    def __init__(self, width: int, attention: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.attention = nn.Parameter(torch.zeros(2, width)) if attention else None

    @staticmethod
    def channels(edges: Adjacency, level: Tensor, levels: int) -> Adjacency:
        """The edges between pairs of a node and a level, to give in place of ``level``."""
        if level.shape != (len(edges),) or not ((level >= 0) & (level < levels)).all():
            raise InputError(f"each edge needs a level from 0 to {levels - 1}")
        return Adjacency(edges.edge_index * levels + level, [n * levels for n in edges.size])

    def forward(
        self,
        x: Features,
        edge_index: Edges,
        level: Tensor | Adjacency,
        keep: Tensor | None = None,
        dropout: float = 0.0,
    ) -> Tensor:
        """``level`` numbers each edge's rating from 0. Only edges in ``keep`` carry messages.

        ``dropout`` is the share of the senders that are silenced after the shares are set.
        """
        edges, sent, own = self.connect(x, edge_index)
        if isinstance(level, Tensor):
            channels = self.channels(edges, level, sent.shape[1])
        else:
            channels = level if self.flow == "source_to_target" else level.flipped
        values = sent.flatten(0, 1)
        if self.attention is None:
            counted = values.new_ones(len(edges)) if keep is None else keep.to(values.dtype)
            shares = counted / at_targets(edges, segment_sum(edges, counted).clamp(min=1))
        else:
            ends = values @ self.attention[:1].T, own.flatten(0, 1) @ self.attention[1:].T
            logits = leaky_relu_(edge_add(channels, *ends), 0.2).flatten()
            shares = segment_softmax(
                edges, logits if keep is None else logits.where(keep, -torch.inf)
            )
        if dropout:
            shares = shares * functional.dropout(values.new_ones(len(sent)), dropout)[edges.source]
        return self.exchange(channels, values, shares).view(-1, *sent.shape[1:])
