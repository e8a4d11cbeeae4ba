from copy import deepcopy
from functools import partial

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from graphrec.data import Sizes
from graphrec.models.base import Model
from graphrec.models.objectives import Batch, State, usual_loss
from graphrec.models.settings import Embeddings
from graphrec.nn import CosineDecoder, NeighbourConv, NodeEmbeddings, views


class DMF(Model, settings=Embeddings):
    r"""Deep matrix factorisation (Xue et al., 2017): towers on a user's row and an item's column.

    .. math:: s_{ui} = \cos(W_2\, relu(W_1 Y_{u*}),\; W'_2\, relu(W'_1 Y_{*i}))

    :math:`Y` is the binary matrix of likes, so a first layer is a sum over neighbours. Under the
    logistic objective the cosine itself is the probability, as published.

    Args:
        factors: The width of the first layer.
        output_width: The width of the second.

    Shapes: a graph in; ``"user"`` and ``"item"`` out, each ``[seeds, output_width + 1]``.
    """

    published = {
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

    output_width: PositiveInt = 64
    factors = 128
    learning_rate = 0.01
    network_rate = 0.1

    def build(self, sizes: Sizes) -> None:
        self.inputs = NodeEmbeddings(sizes.users, sizes.items, self.factors, self.initial_scale)
        self.first = NeighbourConv()
        self.user_layer = nn.Linear(self.factors, self.output_width)
        # Alike at first, so that cosines start positive: as a probability, a negative one is stuck.
        self.item_layer = deepcopy(self.user_layer)
        self.decoder = CosineDecoder(self.temperature, self.popularity_weight)

    def forward(self, graph: HeteroData) -> State:
        user, item = views.seed_rows(graph, self.first(self.inputs(graph), views.both_ways(graph)))
        return self.decoder(graph, self.user_layer(user.relu()), self.item_layer(item.relu()))

    def loss(self, graph: HeteroData, batch: Batch) -> Tensor:
        if self.objective == "logistic" and self.temperature == 1:
            return usual_loss(self, graph, batch, link=partial(torch.logit, eps=1e-6))
        return usual_loss(self, graph, batch)
