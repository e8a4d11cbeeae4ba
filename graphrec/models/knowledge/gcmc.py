from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data import Sizes, Task
from graphrec.models.base import Model
from graphrec.models.export import as_factors, as_network
from graphrec.models.objectives import Batch, State, prior_loss
from graphrec.models.settings import PLAIN_DOT, MatrixCompletion
from graphrec.models.unread import Unread
from graphrec.nn import BilinearDecoder, CosineDecoder, GCMCEncoder, NodeEmbeddings, views
from graphrec.nn.decoders import by_basis, dots
from graphrec.serving import Scorer

PUBLISHED = PLAIN_DOT | {
    "linear": False,
    "objective": "logistic",
    "hide_targets": False,
    "edge_dropout": 0.0,
    "shrinkage": 0.0,
    "learning_rate": 0.01,
}


class GCMC(Model, settings=MatrixCompletion):
    r"""Graph convolutional matrix completion (van den Berg et al., 2017).

    A :class:`GCMCEncoder` gives each node's vector. For ratings, a :class:`BilinearDecoder` gives a
    softmax over the levels, and the prediction is its mean:

    .. math:: Pr(r \mid u, i) = softmax_r(p_u^\top \sum_s a_{rs} P_s\, v_i)

    For ranking there is one level, and negatives enter the loss but never carry messages.

    Shapes: a graph in; ``"user"`` and ``"item"`` out, as the decoder gives them.
    """

    tasks = ("ranking", "rating")
    published = PUBLISHED | {
        "factors": 75,
        "ordinal": False,
        "node_dropout": 0.7,
        "dropout": 0.7,
        "batch_size": 1 << 30,
        "averaging": 0.995,
        "epochs": 1000,
        "patience": 200,
    }

    def unread(self, task: Task | None) -> Unread:
        yield from super().unread(task)
        if not self.linear:
            yield "initial_scale", "with linear=False"
        elif task == "ranking":
            yield "network_rate", "for ranking, where its layers have no weights"

    def build(self, sizes: Sizes) -> None:
        self.inputs = NodeEmbeddings(sizes.users, sizes.items, self.factors, self.initial_scale)
        self.encoder, self.decoder = encoder_and_decoder(self, attention=False)

    def prepare(self, graph: HeteroData) -> None:
        if self.task == "rating":
            self.decoder.prepare(graph)

    def forward(self, graph: HeteroData) -> State:
        return self.decoder(graph, *self.encoder(self.inputs(graph), graph))

    @property
    def is_dot_product(self) -> bool:
        return getattr(self, "task", "ranking") == "ranking"

    def score(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        products = dots(by_basis(state), users, state["item"], items)
        return products[0] if self.task == "ranking" else self.decoder.expected(products)

    def loss(self, graph: HeteroData, batch: Batch) -> Tensor:
        if self.task == "ranking":
            return super().loss(graph, batch) + published_penalty(self)
        state = self(graph)
        products = dots(by_basis(state), batch.users, state["item"], batch.items)
        loss = self.decoder.loss(products, views.levels(graph)[0][batch.edges])
        return loss + prior_loss(self, graph, self.shrinkage) + published_penalty(self)

    def export(self, graph: HeteroData) -> Scorer:
        return (as_factors if self.is_dot_product else as_network)(
            self, graph, tile_shape=(256, 512)
        )


def published_penalty(model: Model) -> Tensor | float:
    """In the published form, ``regularization`` weighs half the squares of all the weights."""
    if model.linear or not model.regularization:
        return 0.0
    return model.regularization * sum(x.square().sum() for x in model.parameters()) / 2


def encoder_and_decoder(model: Model, attention: bool) -> tuple:
    """Those that a model's :class:`MatrixCompletion` settings and its task ask for."""
    levels = model.sizes.levels if model.task == "rating" else 1
    encoder = GCMCEncoder(
        sum(model.sizes[:2]),
        levels,
        model.factors,
        model.layers if model.linear else None,
        attention=attention,
        **{name: model.settings[name] for name in ("hidden", "ordinal", "node_dropout", "dropout")},
    )
    if model.task == "ranking":
        return encoder, CosineDecoder(model.temperature, model.popularity_weight)
    return encoder, BilinearDecoder(model.factors, levels, model.bases, ordered=model.linear)
