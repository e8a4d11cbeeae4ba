"""Attention over friends, each of whom is first filtered through a small memory.

These layers hold a vector for each edge, so time and memory are edges times width, whichever
users the edges belong to. Shapes: ``[nodes, width]`` in, ``[receivers, width]`` out. A receiver
with no edge comes out unchanged.
"""

from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from graphrec.errors import InputError
from graphrec.limits import require_memory
from graphrec.nn.base import Edges, Features, FusedMessagePassing
from graphrec.ops import (
    Adjacency,
    Rows,
    at_targets,
    dot_attention,
    dot_shares,
    edge_add,
    segment_softmax,
)


class _Memory(nn.Module):
    """Scales a friend's features by a mix of slices that the pair chooses."""

    def __init__(self, width: int, slices: int) -> None:
        super().__init__()
        self.keys = nn.Parameter(torch.empty(slices, width).uniform_(-0.1, 0.1))
        # Equal slices would leave the keys without a gradient.
        self.slices = nn.Parameter(1 + 0.05 * torch.randn(slices, width))

    def forward(self, pair: Tensor, friend: Tensor) -> Tensor:
        return (self.keys @ pair.T).softmax(0).T @ self.slices * friend


class MemoryAttentionConv(FusedMessagePassing):
    r"""SAMN's layer (Chen et al., 2019).

    .. math::
        f_v = (softmax(K (\hat u * \hat v))^\top M) * v, \quad
        u' = u + \sum_v softmax_v(h^\top relu(W f_v + c))\, f_v
    """

    def __init__(self, width: int, slices: int = 8, hidden: int = 16, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.memory = _Memory(width, slices)
        self.judge = nn.Sequential(
            nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, 1, bias=False)
        )

    def forward(self, x: Features, edge_index: Edges) -> Tensor:
        ties, sent, own = self.connect(x, edge_index)
        pair = at_targets(ties, normalize(own)) * at_targets(ties.flipped, normalize(sent))
        heard = self.memory(pair, at_targets(ties.flipped, sent))
        shares = segment_softmax(ties, self.judge(heard).squeeze(1))
        return own + self.exchange(ties.incidence, heard, shares)


class GatedAttentionConv(FusedMessagePassing):
    r"""MAGN's layer: a pair gate, the memory, attention with several heads and an output gate.

    .. math::
        G_v = \tanh(W_1 u + W_2 v + b), \quad
        f_v = (softmax(K (G_v * u + (1 - G_v) * v))^\top M) * v

        T = MultiHead(u, f, f), \quad G = \sigma(W_3 u + W_4 T + b'), \quad u' = G * u + (1 - G) * T

    The attention's maps start as identities, so at first a user hears the friends most like them.

    Args:
        attention: ``"user"`` asks with the user. The ablations are ``"none"``, a plain mean, and
            ``"self"``, the mean of attention among the friends, which is quadratic in their number.
        pair_gate: The first gate's function. ``"tanh"`` is published, and is no convex mix.
    """

    def __init__(
        self,
        width: int,
        heads: int = 4,
        slices: int = 8,
        attention: Literal["user", "none", "self"] = "user",
        pair_gate: Literal["tanh", "sigmoid"] = "tanh",
        **kwargs: Any,
    ) -> None:
        if heads < 1 or width % heads:
            raise InputError(f"heads must divide the width of {width}, and {heads} does not")
        super().__init__(**kwargs)
        self.heads, self.attention, self.pair_gate = heads, attention, getattr(torch, pair_gate)
        self.own_gate, self.friend_gate = nn.Linear(width, width), nn.Linear(width, width, False)
        self.memory, self.output_gate = _Memory(width, slices), nn.Linear(2 * width, width)
        if attention != "none":
            self.query, self.key, self.value, self.output = (
                nn.Parameter(torch.eye(width)) for _ in range(4)
            )

    def forward(self, x: Features, edge_index: Edges) -> Tensor:
        ties, sent, own = self.connect(x, edge_index)
        gate = self.pair_gate(edge_add(ties, self.friend_gate(sent), self.own_gate(own)))
        friend = at_targets(ties.flipped, sent)
        heard = self._attend(
            ties, own, self.memory(friend.lerp(at_targets(ties, own), gate), friend)
        )
        gate = self.output_gate(torch.cat([own, heard], 1)).sigmoid()
        mixed = heard.to(own.dtype).lerp(own, gate.to(own.dtype))  # autocast leaves lerp alone
        return mixed.where(ties.rows.lengths[:, None] > 0, own)

    def _attend(self, ties: Adjacency, own: Tensor, friends: Tensor) -> Tensor:
        def by_head(x: Tensor, weight: Tensor) -> Tensor:
            return (x @ weight.T).unflatten(1, (self.heads, len(weight) // self.heads))

        equal = 1 / ties.rows.lengths[ties.target].to(friends.dtype)
        if self.attention == "none":
            return self.exchange(ties.incidence, friends, equal)
        key, value = by_head(friends, self.key), by_head(friends, self.value)
        if self.attention == "user":
            shares = dot_shares(ties.incidence, key, by_head(own, self.query))
        else:
            value = dot_attention(_siblings(ties), value, key, by_head(friends, self.query))
            shares = equal
        return self.exchange(ties.incidence, value, shares).flatten(1) @ self.output.T


def _siblings(ties: Adjacency) -> Adjacency:
    """Joins each edge to every edge of the same target."""
    pairs = int(ties.rows.lengths.square().sum())
    require_memory(200 * pairs, "self-attention among friends", "use attention='user'")
    others = Rows(ties.rows.ptr, ties.order).select(ties.target)
    return Adjacency(torch.stack([others.columns, others.owners()]), len(ties))
