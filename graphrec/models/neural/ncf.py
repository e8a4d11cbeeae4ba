from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import mse_loss
from torch_geometric.data import HeteroData

from graphrec.data import RATES, Sizes
from graphrec.models.base import State
from graphrec.models.gradient import Batch
from graphrec.models.ranking import Objective, RankingModel
from graphrec.nn.functional import table_rows


class NCF(RankingModel):
    r"""Neural collaborative filtering, in its NeuMF form (He et al., 2017).

    .. math:: s_{ui} = h^\top [p_u * q_i ; MLP([p'_u ; q'_i])]

    The first layer is linear in each side, so it is applied to users and items apart and ranking
    only adds the two. For ratings the loss is the squared error.

    Args:
        factors: The width of each of the four embeddings.
        layers: The widths of the hidden layers.
    """

    tasks: ClassVar = ("ranking", "rating")
    per_user: ClassVar = ("user", "deep_user")
    published: ClassVar = {
        "objective": "logistic",
        "negatives": 4,
        "learning_rate": 0.001,
        "batch_size": 256,
        "factors": 32,
        "network_rate": 1.0,
        "weight_decay": 0.0,
        "max_steps": None,
        "wait": 25,  # a tower is slow to start
    }

    factors: PositiveInt = 64
    layers: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (32, 16)
    objective: Objective = "softmax"
    negatives: PositiveInt = 16
    learning_rate: PositiveFloat = 0.02
    network_rate: PositiveFloat = 0.05
    weight_decay: NonNegativeFloat = 1.0
    max_steps: PositiveInt | None = 32
    wait: PositiveInt = 10

    @property
    def shallow_width(self) -> int:
        return self.factors

    def search_space(self) -> Mapping[str, Sequence[Any]]:
        return self.around("factors", "learning_rate", "weight_decay", "negatives")

    def build(self, sizes: Sizes) -> None:
        # Each row holds a node's two embeddings.
        width = self.shallow_width + self.factors
        self.user = nn.Parameter(0.01 * torch.randn(sizes.users, width))
        self.item = nn.Parameter(0.01 * torch.randn(sizes.items, width))
        self.user_entry = nn.Linear(self.factors, self.layers[0])
        self.item_entry = nn.Linear(self.factors, self.layers[0], bias=False)
        steps = pairwise((*self.layers, 1))
        self.tower = nn.Sequential(
            *(part for step in steps for part in (nn.ReLU(inplace=True), nn.Linear(*step)))
        )
        self.product_weight = nn.Parameter(torch.ones(self.shallow_width))
        self.output_scale = nn.Buffer(torch.tensor([0.0, 1.0]))  # the ratings' mean and spread

    def prepare(self, graph: HeteroData) -> None:
        super().prepare(graph)
        if self.task == "rating":
            spread, mean = torch.std_mean(graph[RATES].rating, correction=0)
            self.output_scale.copy_(torch.stack([mean, spread]))

    def loss(self, graph: HeteroData, batch: Batch) -> Tensor:
        """On the batch's own rows, so that a step's cost does not follow the tables' size."""
        items = self.contenders(batch) if self.task == "ranking" else batch.items[:, None]
        user = table_rows(self.user_input(), batch.users[:, None])
        scores = self._paired(**self._sides(user, table_rows(self.item, items.clamp(min=0))))
        if self.task == "ranking":
            return self.contest_loss(scores, items)
        assert batch.rating is not None
        return mse_loss(scores.flatten(), batch.rating)

    def user_input(self) -> Tensor:
        return self.user

    def shallow(self, user: Tensor, item: Tensor) -> tuple[Tensor, Tensor]:
        """Vectors whose product is the part of the score that does not pass through the tower."""
        return user * self.product_weight, item

    def encode(self, graph: HeteroData) -> State:
        sides = self._sides(self.user_input(), self.item)
        return {name: part.contiguous() for name, part in sides.items()}

    def score(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        product = state["user"][users] @ state["item"][items].T
        return self._output(product, state["deep_user"][users, None] + state["deep_item"][items])

    def score_pairs(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        rows = {name: part[users if "user" in name else items] for name, part in state.items()}
        return self._paired(**rows)

    def vectors(self, state: State, kind: str) -> Tensor:
        return state[kind] if self.shallow_width > 1 else state[f"deep_{kind}"]

    def tile_shape(self) -> tuple[int, int]:
        return 32, 512

    def _sides(self, user: Tensor, item: Tensor) -> State:
        widths = [self.shallow_width, self.factors]
        (user, deep_user), (item, deep_item) = user.split(widths, -1), item.split(widths, -1)
        user, item = self.shallow(user, item)
        return {
            "user": user,
            "item": item,
            "deep_user": self.user_entry(deep_user),
            "deep_item": self.item_entry(deep_item),
        }

    def _paired(self, user: Tensor, item: Tensor, deep_user: Tensor, deep_item: Tensor) -> Tensor:
        return self._output((user * item).sum(-1), deep_user + deep_item)

    def _output(self, product: Tensor, entry: Tensor) -> Tensor:
        mean, spread = self.output_scale
        return mean + spread * (product + self.tower(entry).squeeze(-1))
