from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from graphrec.data import RATES, Sizes
from graphrec.models.base import DotProductModel, State
from graphrec.ops import Adjacency, refine_rows


class IALS(DotProductModel):
    r"""Alternating least squares for implicit feedback, in the form of Rendle et al. (2022).

    .. math::
        \sum_{likes} c_{ui} (p_u^\top q_i - 1)^2 + \alpha_0 \sum_{u, i} (p_u^\top q_i)^2
        + \lambda \sum_u (|I_u| + \alpha_0 |I|) \|p_u\|^2 + \text{the same for items}

    Where the interactions have weights, :math:`c = \log_2(1 + weight / median)`. Each epoch takes
    three conjugate-gradient steps for every user and item.

    Args:
        unobserved_weight: Alpha 0. By default 1.2 times the root of the share of pairs liked.
        regularization: Lambda. By default such that the part of a node's penalty that does not
            depend on its degree is 0.8 times the root of the mean degree.
    """

    published: ClassVar = {"unobserved_weight": 0.3, "regularization": 0.007}

    factors: PositiveInt = 64
    epochs: PositiveInt = 12
    unobserved_weight: PositiveFloat | None = None
    regularization: PositiveFloat | None = None

    def search_space(self) -> Mapping[str, Sequence[Any]]:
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
        side = (size[0] * size[1]) ** 0.5
        self.mean_missed = self.unobserved_weight or 1.2 * len(self.likes) ** 0.5 / side
        self.usual_ridge = 0.8 * (len(self.likes) / side) ** 0.5
        self.penalty = self.regularization or self.usual_ridge / (self.mean_missed * side)

    def sweep(self, graph: HeteroData, rng: torch.Generator) -> None:
        for likes, own, other in (
            (self.likes.flipped, self.user, self.item),
            (self.likes, self.item, self.user),
        ):
            assert likes.row_weight is not None
            own.copy_(
                refine_rows(likes, own, other, pull=likes.row_weight, **self.system(likes, other))
            )

    def system(self, likes: Adjacency, other: Tensor) -> dict[str, Any]:
        """The left side of the equations of the nodes that ``likes`` leads to."""
        return {
            "curvature": likes.row_weight,
            "gram": other.T @ other,
            "gram_scale": torch.full_like(likes.degree, self.mean_missed),
            "ridge": self.penalty * (likes.degree + self.mean_missed * len(other)),
        }

    def encode(self, graph: HeteroData) -> State:
        return {"user": self.user, "item": self.item}
