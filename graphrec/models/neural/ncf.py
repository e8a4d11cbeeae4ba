from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn.functional import embedding
from torch_geometric.data import HeteroData

from graphrec.data import RATES, Sizes
from graphrec.models.base import Model
from graphrec.models.export import as_network
from graphrec.models.objectives import State
from graphrec.models.settings import Ranking, Widths
from graphrec.nn import views
from graphrec.nn.functional import table_rows
from graphrec.serving import Scorer


class NCF(Model, settings=Ranking):
    r"""Neural collaborative filtering, in its NeuMF form (He et al., 2017).

    .. math:: s_{ui} = h^\top [p_u * q_i ; MLP([p'_u ; q'_i])]

    The first layer is linear in each side, so it is applied to users and items apart and ranking
    only adds the two. For ratings the loss is the squared error.

    Args:
        factors: The width of each of the four embeddings.
        layers: The widths of the hidden layers.

    Shapes: a graph in. Out come ``"user"`` and ``"item"``, each ``[seeds, factors]``, and
    ``"user_deep"`` and ``"item_deep"``, each ``[seeds, layers[0]]``.
    """

    tasks = ("ranking", "rating")
    published = {
        "objective": "logistic",
        "negatives": 4,
        "learning_rate": 0.001,
        "batch_size": 256,
        "factors": 32,
        "network_rate": 1.0,
        "weight_decay": 0.0,
        "max_steps": None,
        "patience": 25,  # a tower is slow to start
    }

    factors: PositiveInt = 64
    layers: Widths = (32, 16)
    negatives = 16
    learning_rate = 0.02
    network_rate = 0.05
    weight_decay = 1.0
    max_steps = 32
    patience = 10

    @property
    def shallow_width(self) -> int:
        return self.factors

    def search_space(self) -> dict[str, Sequence[Any]]:
        return super().search_space() | self.around("weight_decay", "negatives")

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
        self.output = nn.ParameterDict({"product": torch.ones(self.shallow_width)})  # a layer's
        self.output_scale = nn.Buffer(torch.tensor([0.0, 1.0]))  # the ratings' mean and spread

    def prepare(self, graph: HeteroData) -> None:
        if self.task == "rating":
            spread, mean = torch.std_mean(graph[RATES].rating, correction=0)
            self.output_scale.copy_(torch.stack([mean, spread]))

    def forward(self, graph: HeteroData) -> State:
        widths = [self.shallow_width, self.factors]
        p, deep_p = table_rows(self.user_input(graph), views.seeds(graph, "user")).split(widths, 1)
        q, deep_q = table_rows(self.item, views.seeds(graph, "item")).split(widths, 1)
        deep = {"user_deep": self.user_entry(deep_p), "item_deep": self.item_entry(deep_q)}
        return self.shallow(p, q) | deep

    def user_input(self, graph: HeteroData) -> Tensor:
        return self.user

    def shallow(self, user: Tensor, item: Tensor) -> State:
        """Vectors whose product is the part of the score that does not pass through the tower."""
        return {"user": user * self.output["product"], "item": item}

    def score(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        return self._output(super().score(state, users, items), state, users, items)

    def score_all(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        product = state["user"][users] @ state["item"][items].T
        return self._output(product, state, users[:, None], items)

    def export(self, graph: HeteroData) -> Scorer:
        embedding = "" if self.shallow_width > 1 else "_deep", None, None
        return as_network(self, graph, embedding=embedding, tile_shape=(32, 512))

    def _output(self, product: Tensor, state: State, users: Tensor, items: Tensor) -> Tensor:
        entry = embedding(users, state["user_deep"]) + embedding(items, state["item_deep"])
        mean, spread = self.output_scale
        return mean + spread * (product + self.tower(entry).squeeze(-1))
