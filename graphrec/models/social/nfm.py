import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn.functional import embedding
from torch_geometric.data import HeteroData

from graphrec.data import TRUSTS, Sizes
from graphrec.models.base import Model
from graphrec.models.export import as_network
from graphrec.models.objectives import State
from graphrec.models.settings import Ranking
from graphrec.nn import NeighbourConv, views
from graphrec.serving import Scorer


class NFM(Model, settings=Ranking):
    r"""A neural factorisation machine (He and Chua, 2017) over a user, their friends and an item.

    .. math:: s = b_i + MLP(batchnorm(((\sum_k e_k)^2 - \sum_k e_k^2) / 2))

    A user's friends share one unit of feature weight. Terms that are the same for all of a user's
    items change no ranking, and are left out.

    Args:
        factors: The length of an embedding.
        hidden: The width of the hidden layer.

    Shapes: a graph in; ``"user"``, ``"user_pairs"`` and ``"item"`` out, each ``[seeds, factors]``,
    and ``"item_bias"``.
    """

    uses = (TRUSTS,)
    published = {
        "objective": "bpr",
        "negatives": 1,
        "weight_decay": 0.0,
        "learning_rate": 0.005,
        "network_rate": 1.0,
    }

    factors: PositiveInt = 64
    hidden: PositiveInt = 32
    negatives = 8
    learning_rate = 0.02
    network_rate = 0.05
    weight_decay = 1.0
    max_steps = 32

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

    def forward(self, graph: HeteroData) -> State:
        trust, users, items = (
            views.trust(graph),
            views.seeds(graph, "user"),
            views.seeds(graph, "item"),
        )
        own, friends = self.user[users], self.average(self.friend, trust)[users]
        squares = (
            self.average(self.friend.square(), trust) / trust.flipped.degree.clamp(min=1)[:, None]
        )
        return {
            "user": own + friends,
            "user_pairs": own * friends + (friends.square() - squares[users]) / 2,
            "item": self.item[items],
            "item_bias": self.bias[items, 0],
        }

    def score(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        user, pairs = (embedding(users, state[name]) for name in ("user", "user_pairs"))
        pooled = pairs.addcmul(user, embedding(items, state["item"]))
        return self.tower(pooled.flatten(0, -2)).view(pooled.shape[:-1]) + state["item_bias"][items]

    def export(self, graph: HeteroData) -> Scorer:
        return as_network(self, graph, tile_shape=(16, 512))
