"""Attention over friends, each of whom is first filtered through a small memory.

These layers hold a vector for each edge, so time and memory are edges times width, whichever
users the edges belong to.
"""

from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize
from torch_geometric.nn.inits import reset

from graphrec.errors import InputError, require_count
from graphrec.limits import require_memory
from graphrec.nn.base import Edges, Features, FusedMessagePassing, pair, weighted
from graphrec.ops import (
    Adjacency,
    Rows,
    at_targets,
    dot_attention,
    dot_shares,
    edge_add,
    neighbour_sum,
    segment_softmax,
)


class _Memory(nn.Module):
    """Scales a friend's features by a mix of slices that the pair chooses."""

    def __init__(self, width: int, slices: int) -> None:
        require_count("width", width)
        super().__init__()
        self.keys = nn.Parameter(torch.empty(slices, width))
        self.slices = nn.Parameter(torch.empty(slices, width))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.uniform_(self.keys, -0.1, 0.1)
        nn.init.normal_(self.slices, 1, 0.05)  # equal slices would give the keys no gradient

    def forward(self, joint: Tensor, friend: Tensor) -> Tensor:
        return (self.keys @ joint.T).softmax(0).T @ self.slices * friend


class _FriendConv(FusedMessagePassing):
    """Each edge carries its own vector, ``friend``, times its attention, ``alpha``."""

    def reset_parameters(self) -> None:
        for module in self.children():
            reset(module)

    def message(self, friend: Tensor, alpha: Tensor) -> Tensor:
        return weighted(friend, alpha)

    def message_and_aggregate(self, adjacency: Adjacency, friend: Tensor, alpha: Tensor) -> Tensor:  # type: ignore[override]
        return neighbour_sum(adjacency.incidence, friend, alpha)


class MemoryAttentionConv(_FriendConv):
    r"""SAMN's layer: a memory filters each friend, and attention weighs the friends.

    Chen et al., 2019, "Social Attentional Memory Network: Modeling Aspect- and Friend-level
    Differences in Recommendation".

    .. math::
        f_v = (softmax(K (\hat u * \hat v))^\top M) * v, \quad
        u' = u + \sum_v softmax_v(h^\top relu(W f_v + c))\, f_v

    A hat marks a vector of unit length. A user with no friend comes out unchanged.

    Args:
        width: The width of the input and of the output.
        slices: The number of rows in the keys :math:`K` and the memory :math:`M`.
        hidden: The width of the attention's hidden layer.
        **kwargs: Arguments of ``MessagePassing``, such as ``flow``.

    Shapes:
        - input: ``x`` ``[nodes, width]`` or a pair, ``edge_index`` ``[2, edges]``
        - output: ``[receivers, width]``
    """

    def __init__(self, width: int, slices: int = 8, hidden: int = 16, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.memory = _Memory(width, slices)
        self.judge = nn.Sequential(
            nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, 1, bias=False)
        )

    def forward(self, x: Features, edge_index: Edges) -> Tensor:
        given = self.adjacency(x, edge_index)
        edges, (friends, users) = self.oriented(given), self.oriented(pair(x))
        joint = at_targets(edges, normalize(users)) * at_targets(edges.flipped, normalize(friends))
        friend = self.memory(joint, at_targets(edges.flipped, friends))
        alpha = segment_softmax(edges, self.judge(friend).squeeze(1))
        return users + self.propagate(given, x=x, friend=friend, alpha=alpha)


class GatedAttentionConv(_FriendConv):
    r"""MAGN's layer: a pair gate, SAMN's memory, attention with several heads and an output gate.

    .. math::
        G_v = \tanh(W_1 u + W_2 v + b), \quad
        f_v = (softmax(K (G_v * u + (1 - G_v) * v))^\top M) * v

        T = MultiHead(u, f, f), \quad G = \sigma(W_3 u + W_4 T + b'), \quad u' = G * u + (1 - G) * T

    The attention's maps start as identities, so at first a user attends to the friends most like
    them. A user with no friend comes out unchanged.

    Args:
        width: The width of the input and of the output.
        heads: The number of heads, which must divide ``width``.
        slices: The number of rows in the keys :math:`K` and the memory :math:`M`.
        attention: ``"user"`` takes the user as the query. The ablations are ``"none"``, a plain
            mean, and ``"self"``, the mean of attention among the friends, which is quadratic in
            their number.
        pair_gate: The first gate's function. ``"tanh"`` is published, and is no convex mix.
        output_gate: Without it the output is :math:`T`, which is zero for a user with no friend.
        **kwargs: Arguments of ``MessagePassing``, such as ``flow``.

    Shapes:
        - input: ``x`` ``[nodes, width]`` or a pair, ``edge_index`` ``[2, edges]``
        - output: ``[receivers, width]``
    """

    def __init__(
        self,
        width: int,
        heads: int = 4,
        slices: int = 8,
        attention: Literal["user", "none", "self"] = "user",
        pair_gate: Literal["tanh", "sigmoid"] = "tanh",
        output_gate: bool = True,
        **kwargs: Any,
    ) -> None:
        require_count("width", width)
        if heads < 1 or width % heads:
            raise InputError(f"heads must divide the width of {width}, and {heads} does not")
        super().__init__(**kwargs)
        self.heads, self.attention, self.pair_gate = heads, attention, getattr(torch, pair_gate)
        self.own_gate, self.friend_gate = nn.Linear(width, width), nn.Linear(width, width, False)
        self.memory = _Memory(width, slices)
        self.output_gate = nn.Linear(2 * width, width) if output_gate else None
        if attention != "none":
            self.query, self.key, self.value, self.output = (
                nn.Parameter(torch.eye(width)) for _ in range(4)
            )

    def reset_parameters(self) -> None:
        super().reset_parameters()
        if self.attention != "none":
            for weight in self.query, self.key, self.value, self.output:
                nn.init.eye_(weight)

    def forward(self, x: Features, edge_index: Edges) -> Tensor:
        given = self.adjacency(x, edge_index)
        edges, (friends, users) = self.oriented(given), self.oriented(pair(x))
        gate = self.pair_gate(edge_add(edges, self.friend_gate(friends), self.own_gate(users)))
        friend = at_targets(edges.flipped, friends)
        friend = self.memory(friend.lerp(at_targets(edges, users), gate), friend)

        value, alpha = self._attend(edges, users, friend)
        social = self.propagate(given, x=x, friend=value, alpha=alpha).flatten(1)
        if self.attention != "none":
            social = social @ self.output.T
        if self.output_gate is None:
            return social

        gate = self.output_gate(torch.cat([users, social], 1)).sigmoid()
        # autocast leaves lerp alone
        mixed = social.to(users.dtype).lerp(users, gate.to(users.dtype))
        return mixed.where(edges.incidence.degree[:, None] > 0, users)

    def _attend(self, edges: Adjacency, users: Tensor, friend: Tensor) -> tuple[Tensor, Tensor]:
        """Each edge's value and attention coefficient."""

        def by_head(x: Tensor, weight: Tensor) -> Tensor:
            return (x @ weight.T).unflatten(1, (self.heads, len(weight) // self.heads))

        if self.attention != "none":
            key, value = by_head(friend, self.key), by_head(friend, self.value)
            if self.attention == "user":
                return value, dot_shares(edges.incidence, key, by_head(users, self.query))
            friend = dot_attention(_siblings(edges), value, key, by_head(friend, self.query))
        return friend, 1 / edges.incidence.degree[edges.target].to(friend.dtype)


@torch.compiler.disable  # its sizes depend on the degrees
def _siblings(edges: Adjacency) -> Adjacency:
    """Joins each edge to every edge of the same target."""
    pairs = int(edges.rows.lengths.square().sum())
    require_memory(200 * pairs, "self-attention among friends", "use attention='user'")
    others = Rows(edges.rows.ptr, edges.order).select(edges.target)
    return Adjacency(torch.stack([others.columns, others.owners()]), len(edges))
