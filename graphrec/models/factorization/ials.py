from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from graphrec.data import RATES, Sizes
from graphrec.models.base import Model
from graphrec.models.export import as_factors
from graphrec.models.objectives import State
from graphrec.ops import Adjacency, refine_rows
from graphrec.serving import Scorer
from graphrec.serving.fold_in.least_squares import implicit_terms


class Penalties(NamedTuple):
    """The weights in an objective of implicit least squares, beside those of the likes."""

    missed: Tensor  # of each item's squared score, over all users
    discount: Tensor  # what a like takes back of that
    per_like: float  # a node's ridge has these three parts
    per_pair: float
    constant: float

    def ridge(self, likes: Any, pairs: int) -> Any:
        return self.per_like * likes + self.per_pair * pairs + self.constant


class IALS(Model):
    r"""Alternating least squares for implicit feedback, in the form of Rendle et al. (2022).

    .. math::
        \sum_{likes} c_{ui} (p_u^\top q_i - 1)^2 + \alpha_0 \sum_{u, i} (p_u^\top q_i)^2
        + \lambda \sum_u (|I_u| + \alpha_0 |I|) \|p_u\|^2 + \text{the same for items}

    Where the interactions have weights, :math:`c = \log_2(1 + weight / median)`. Each epoch takes
    three conjugate-gradient steps for every user and item.

    Args:
        factors: The length of a user's or an item's vector.
        unobserved_weight: Alpha 0. By default 1.2 times the root of the share of pairs liked.
        regularization: Lambda. By default such that the part of a node's penalty that does not
            depend on its degree is 0.8 times the root of the mean degree.

    Shapes: a graph in; ``"user"`` and ``"item"`` out, each ``[nodes, factors]``.
    """

    published = {"unobserved_weight": 0.3, "regularization": 0.007}

    factors: PositiveInt = 64
    epochs = 12
    unobserved_weight: PositiveFloat | None = None
    regularization: PositiveFloat | None = None

    def search_space(self) -> dict[str, Sequence[Any]]:
        return self.around("factors") | {
            "unobserved_weight": [None, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0],
            "regularization": [None, 0.001, 0.003, 0.01, 0.03, 0.1],
        }

    def build(self, sizes: Sizes) -> None:
        self.user = nn.Buffer(torch.zeros(sizes.users, self.factors))
        self.item = nn.Buffer(0.1 / self.factors**0.5 * torch.randn(sizes.items, self.factors))

    def prepare(self, graph: HeteroData) -> None:
        weight = graph[RATES].get("weight", self.user.new_ones(graph[RATES].num_edges))
        typical = weight[weight > 0].median().nan_to_num(1.0)
        size = (self.sizes.users, self.sizes.items)
        self.likes = Adjacency(graph[RATES].edge_index, size, (1 + weight / typical).log2())
        self.penalties = self.penalties_for(self.likes.rows.lengths)

    def penalties_for(self, fans: Tensor) -> Penalties:
        """Those of a graph whose items have so many likes."""
        missed, ridge = self.usual_penalties(fans)
        side = (self.sizes.users * self.sizes.items) ** 0.5
        ridge = self.regularization or ridge / (missed * side)
        every = torch.full_like(fans, missed, dtype=torch.float)
        return Penalties(every, torch.zeros_like(every), ridge, ridge * missed, 0.0)

    def usual_penalties(self, fans: Tensor) -> tuple[float, float]:
        """The mean weight of an unobserved pair, and the default ridge of a node."""
        likes, side = int(fans.sum()), (self.sizes.users * self.sizes.items) ** 0.5
        return self.unobserved_weight or 1.2 * likes**0.5 / side, 0.8 * (likes / side) ** 0.5

    def sweep(self, graph: HeteroData, rng: torch.Generator) -> None:
        missed, discount, *_ = penalties = self.penalties
        by_user, by_item = self.likes.flipped, self.likes
        for likes, own, other, items in (
            (by_user, self.user, self.item, by_user.rows.columns),
            (by_item, self.item, self.user, by_item.rows.owners()),
        ):
            assert likes.row_weight is not None
            own.copy_(
                refine_rows(
                    likes,
                    own,
                    other,
                    rhs=likes.row_weight,
                    curvature=likes.row_weight - discount[items],
                    gram=(other.T * missed if likes is by_user else other.T) @ other,
                    gram_scale=torch.ones_like(likes.degree) if likes is by_user else missed,
                    ridge=penalties.ridge(likes.degree, len(other)),
                )
            )

    def forward(self, graph: HeteroData) -> State:
        return {"user": self.user, "item": self.item}

    def export(self, graph: HeteroData) -> Scorer:
        scorer, penalties = as_factors(self, graph, fold_in=("least_squares",)), self.penalties
        missed, discount = (each.cpu().numpy() for each in penalties[:2])
        ridge = penalties.ridge(0, self.sizes.items)
        return replace(
            scorer, terms=implicit_terms(scorer.state, missed, discount, ridge, penalties.per_like)
        )
