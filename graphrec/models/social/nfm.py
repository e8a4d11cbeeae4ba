from typing import ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import embedding
from torch_geometric.data import HeteroData

from graphrec.data import TRUSTS, Sizes, edges
from graphrec.models.base import State
from graphrec.models.ranking import Objective, RankingModel
from graphrec.nn import NeighbourConv
from graphrec.ops import Adjacency


class NFM(RankingModel):
    r"""A neural factorisation machine (He and Chua, 2017) over a user, their friends and an item.

    .. math:: s = b_i + MLP(batchnorm(((\sum_k e_k)^2 - \sum_k e_k^2) / 2))

    A user's friends share one unit of feature weight. Terms that are the same for all of a user's
    items change no ranking, and are left out.

    Args:
        hidden: The width of the hidden layer.
    """

    uses: ClassVar = (TRUSTS,)
    per_user: ClassVar = ("user", "among")
    published: ClassVar = {
        "objective": "bpr",
        "negatives": 1,
        "weight_decay": 0.0,
        "learning_rate": 0.005,
        "network_rate": 1.0,
    }

    factors: PositiveInt = 64
    hidden: PositiveInt = 32
    objective: Objective = "softmax"
    negatives: PositiveInt = 8
    learning_rate: PositiveFloat = 0.02
    network_rate: PositiveFloat = 0.05
    weight_decay: NonNegativeFloat = 1.0
    max_steps: PositiveInt | None = 32

    def build(self, sizes: Sizes) -> None:
        self.user, self.friend, self.item = (
            nn.Parameter(0.01 * torch.randn(count, self.factors))
            for count in (sizes.users, sizes.users, sizes.items)
        )
        self.bias = nn.Parameter(torch.zeros(sizes.items, 1))
        self.average = NeighbourConv("mean", flow="target_to_source")
        self.tower = nn.Sequential(
            nn.BatchNorm1d(self.factors),
            nn.Linear(self.factors, self.hidden),
            nn.ReLU(inplace=True),
            nn.Linear(self.hidden, 1, bias=False),
        )

    def prepare(self, graph: HeteroData) -> None:
        super().prepare(graph)
        self.trust = Adjacency(edges(graph, TRUSTS), self.sizes.users)

    def encode(self, graph: HeteroData) -> State:
        friends = self.average(self.friend, self.trust)
        squares = self.average(self.friend.square(), self.trust)
        squares = squares / self.trust.flipped.degree.clamp(min=1)[:, None]
        among = self.user * friends + (friends.square() - squares) / 2
        return {"user": self.user + friends, "among": among}

    def score_pairs(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        user, among = (embedding(users, state[name]) for name in ("user", "among"))
        pooled = among.addcmul(user, embedding(items, self.item))
        deep = self.tower(pooled.flatten(0, -2)).view(pooled.shape[:-1])
        return deep + embedding(items, self.bias).squeeze(-1)

    def vectors(self, state: State, kind: str) -> Tensor:
        return self.item.detach() if kind == "item" else state["user"]

    def tile_shape(self) -> tuple[int, int]:
        return 16, 512
