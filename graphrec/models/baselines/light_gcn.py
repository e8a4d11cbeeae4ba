from torch_geometric.data import HeteroData

from graphrec.data import Sizes, Task
from graphrec.models.base import Model
from graphrec.models.objectives import State
from graphrec.models.settings import PLAIN_DOT, Propagation
from graphrec.models.unread import Unread
from graphrec.nn import CosineDecoder, LightConv, NodeEmbeddings, views


class LightGCN(Model, settings=Propagation):
    r"""Embeddings smoothed over the graph of likes (He et al., 2020).

    .. math:: X' = \frac{1}{L + 1} \sum_{l=0}^{L} (D^{-1/2} A D^{-1/2})^l X

    ``LightGCN.paper()`` uses BPR on dot products. ``LightGCN()`` uses a softmax over cosines, and
    a dozen large steps an epoch, since each step propagates over the whole graph.

    Args:
        own_embedding: Whether a user has an embedding. Without one they are only what they liked,
            and cannot learn their training likes by heart.

    Shapes: a graph in; ``"user"`` and ``"item"`` out, each ``[seeds, factors + 1]``.
    """

    published = PLAIN_DOT | {
        "factors": 64,
        "layers": 3,
        "objective": "bpr",
        "regularization": 1e-4,
        "learning_rate": 0.001,
        "batch_size": 2048,
        "epochs": 1000,
        "patience": 50,
    }

    own_embedding: bool = True
    factors = 192
    layers = 2
    popularity_weight = 0.6
    shared_negatives = 2048
    learning_rate = 0.08
    averaging = 0.98
    patience = 6

    def unread(self, task: Task | None) -> Unread:
        yield from super().unread(task)
        yield "network_rate", "since its layers have no weights"

    def build(self, sizes: Sizes) -> None:
        self.inputs = NodeEmbeddings(sizes.users, sizes.items, self.factors, self.initial_scale)
        self.smooth = LightConv(self.layers)
        self.decoder = CosineDecoder(self.temperature, self.popularity_weight)

    def forward(self, graph: HeteroData) -> State:
        x = self.inputs(graph, with_users=self.own_embedding or not self.layers)
        if self.layers:
            x = self.smooth(x, views.normalized_likes(graph), normalize=False)
        return self.decoder(graph, *views.seed_rows(graph, x))
