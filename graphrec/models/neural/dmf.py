from copy import deepcopy
from typing import ClassVar

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from graphrec.data import Sizes
from graphrec.models.embedding import EmbeddingModel, both_ways
from graphrec.models.gradient import Batch
from graphrec.nn import NeighbourConv


class DMF(EmbeddingModel):
    """Deep matrix factorisation (Xue et al., 2017): towers on a user's row and an item's column.

    The rows are the binary matrix of likes, so a first layer is a sum over neighbours. Under the
    logistic objective the cosine itself is the probability, as published.

    Args:
        factors: The width of the first layer.
        output_width: The width of the second.
    """

    published: ClassVar = {
        "objective": "logistic",
        "negatives": 7,
        "temperature": 1.0,
        "popularity_weight": 0.0,
        "initial_scale": 0.01,
        "learning_rate": 1e-4,
        "batch_size": 256,
        "max_steps": None,
        "network_rate": 1.0,
    }

    factors: PositiveInt = 128
    output_width: PositiveInt = 64
    learning_rate: PositiveFloat = 0.01
    network_rate: PositiveFloat = 0.1

    def build(self, sizes: Sizes) -> None:
        super().build(sizes)
        self.first = NeighbourConv()
        self.user_layer = nn.Linear(self.factors, self.output_width)
        # Alike at first, so that cosines start positive: as a probability, a negative one is stuck.
        self.item_layer = deepcopy(self.user_layer)

    def prepare(self, graph: HeteroData) -> None:
        super().prepare(graph)
        self.edges = both_ways(graph)

    def embed(self, users: Tensor, items: Tensor, batch: Batch | None) -> tuple[Tensor, Tensor]:
        user, item = self.look_up(self.first(self.table, self.edges), users, items)
        return self.user_layer(user.relu()), self.item_layer(item.relu())

    def contest_loss(self, scores: Tensor, contenders: Tensor) -> Tensor:
        if self.objective == "logistic" and self.temperature == 1:
            scores = torch.logit(scores, eps=1e-6)
        return super().contest_loss(scores, contenders)
