from typing import ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch_geometric.data import HeteroData

from graphrec.data import RATES, Sizes
from graphrec.data.levels import rating_levels
from graphrec.models.base import Model, Share, State
from graphrec.models.embedding import PLAIN_DOT, EmbeddingModel
from graphrec.models.gradient import Batch
from graphrec.nn import RatingConv
from graphrec.nn.functional import dropout
from graphrec.ops import Adjacency, Rows, edge_dot

PUBLISHED = PLAIN_DOT | {
    "linear": False,
    "layers": 1,
    "objective": "logistic",
    "hide_targets": False,
    "edge_dropout": 0.0,
    "shrinkage": 0.0,
    "learning_rate": 0.01,
}


class GCMC(EmbeddingModel):
    r"""Graph convolutional matrix completion (van den Berg et al., 2017).

    A :class:`graphrec.nn.RatingConv` encodes each node. For ratings, a bilinear decoder with
    shared bases gives a softmax over the levels, and the prediction is its mean:

    .. math:: Pr(r \mid u, i) = softmax_r(p_u^\top \sum_s a_{rs} P_s\, v_i)

    For ranking there is one level, and negatives enter the loss but never carry messages.

    Args:
        linear: A node is its own embedding plus what it hears. Otherwise it is what it hears,
            through a ReLU and a dense layer, as published.
        layers: How many times a linear encoder passes messages.
        hidden: The width of each level's channel in the published encoder.
        ordinal: Whether a level's weights are the sum of its own and all lower levels', and the
            channels are added. Otherwise they are independent, and concatenated.
        bases: The decoder's number of shared matrices.
        hide_targets: Whether the edges being predicted carry no message.
        edge_dropout: The share of the other edges that carry none in a training step.
        node_dropout: The share of the nodes that send nothing.
        dropout: The share of features dropped before the published encoder's dense layer.
        shrinkage: For ratings, the weight of each node's squared norms against the summed loss.
    """

    tasks: ClassVar = ("ranking", "rating")
    published: ClassVar = PUBLISHED | {
        "factors": 75,
        "ordinal": False,
        "node_dropout": 0.7,
        "dropout": 0.7,
        "batch_size": 1 << 30,
        "averaging": 0.995,
        "epochs": 1000,
        "wait": 200,
    }
    attends: ClassVar = False

    linear: bool = True
    layers: PositiveInt = 3
    hidden: PositiveInt = 100
    ordinal: bool = True
    bases: PositiveInt = 2
    hide_targets: bool = True
    edge_dropout: Share = 0.3
    node_dropout: Share = 0.0
    dropout: Share = 0.0
    shrinkage: NonNegativeFloat = 12.0
    network_rate: PositiveFloat = 0.25
    averaging: Share = 0.98
    wait: PositiveInt = 5

    def build(self, sizes: Sizes) -> None:
        super().build(sizes)
        self.levels = sizes.levels if self.task == "rating" else 1
        width = self.factors if self.linear else self.hidden
        self.to_users, self.to_items = (RatingConv(width, self.attends) for _ in range(2))
        if self.levels > 1 or not self.linear:
            self.by_level = nn.Parameter(torch.zeros(len(self.table), self.levels, width))
        if not self.linear:
            nn.init.xavier_uniform_(self.by_level.data.flatten(1))
            heard = width if self.ordinal else width * self.levels
            self.user_dense = self.item_dense = nn.Linear(heard, self.factors, bias=False)
        if self.task == "rating":
            bases = [
                nn.init.orthogonal_(torch.empty(self.factors, self.factors))
                for _ in range(self.bases)
            ]
            self.decoder = nn.ParameterDict(
                {
                    "bases": torch.cat(bases, 1),
                    "mix": nn.init.xavier_uniform_(torch.empty(self.bases, self.levels)),
                }
            )
            self.level_values = nn.Buffer(torch.zeros(self.levels))
            self.level_offsets = nn.Buffer(torch.zeros(self.levels))
            if self.linear:  # the first basis raises the rating, the second spreads it, and so on
                powers = (
                    torch.linspace(-1, 1, self.levels) ** torch.arange(1, self.bases + 1)[:, None]
                )
                self.decoder["mix"].data = powers - powers.mean(1, keepdim=True)

    def prepare(self, graph: HeteroData) -> None:
        super().prepare(graph)
        self.rated = Adjacency(graph[RATES].edge_index, self.sizes[:2])
        self.level = torch.zeros_like(self.rated.source)
        if self.task == "rating":
            self.level, values = rating_levels(graph[RATES].rating)
            self.level_values.copy_(values)
            if self.linear:  # shrinking then leads to the usual ratings, and not to uniform ones
                self.level_offsets.copy_(self.level.bincount().log())
        self.channels = RatingConv.channels(self.rated, self.level, self.levels)

    def inputs(self) -> Tensor:
        """What a linear encoder starts from."""
        return self.table

    def embed(self, users: Tensor, items: Tensor, batch: Batch | None) -> tuple[Tensor, Tensor]:
        keep = None
        if batch is not None and (self.hide_targets or self.edge_dropout):
            keep = torch.rand(len(self.rated), device=self.device) >= self.edge_dropout
            keep[batch.edges] &= not self.hide_targets
        if not self.linear:
            heard = zip(self._hear(self._level_weights(), keep), (users, items), strict=True)
            user, item = (
                dropout(self._joined(x.index_select(0, nodes)).relu(), self.dropout, self.training)
                for x, nodes in heard
            )
            return self.user_dense(user), self.item_dense(item)
        total = latest = self.inputs()
        for layer in range(self.layers):
            sent = latest[:, None].expand(-1, self.levels, -1)
            if layer == 0 and self.levels > 1:
                sent = sent + self._level_weights()
            latest = torch.cat(self._hear(sent, keep)).sum(1)
            total = total + latest
        return self.look_up(total, users, items)

    def states(self, users: Tensor, items: Tensor, batch: Batch | None) -> State:
        if self.task == "ranking":
            return super().states(users, items, batch)
        user, item = self.embed(users, items, batch)
        return {"user": user @ self.decoder["bases"], "item": item}

    def loss(self, graph: HeteroData, batch: Batch) -> Tensor:
        if self.task == "ranking":
            return super().loss(graph, batch)
        (users, row), (items, column) = (e.unique(return_inverse=True) for e in batch[1:3])
        products = self.products(self.states(users, items, batch), row, column)
        loss = cross_entropy(self._logits(products)[None], self.level[None, batch.edges])
        return loss + self.prior_loss(graph, self.shrinkage)

    def user_vectors(self, state: State) -> Tensor:
        """``[users, bases, width]``, with one basis for ranking."""
        return state["user"].unflatten(1, (-1, state["item"].shape[1]))

    def products(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        """``[bases, ...]``: each pair's product under each basis."""
        return dots(self.user_vectors(state), users, state["item"], items)

    def score_pairs(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        products = self.products(state, users, items)
        if self.task == "ranking":
            return products[0]
        return torch.tensordot(self.level_values, self._logits(products).softmax(0), 1)

    def score(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        return self.score_pairs(state, users[:, None], items[None])

    def tile_shape(self) -> tuple[int, int]:
        return 256, 512

    def top(
        self, state: State, users: Tensor, k: int, exclude: Rows | None, demote: Rows | None
    ) -> tuple[Tensor, Tensor]:
        if self.task == "ranking" and state.keys() == {"user", "item"}:
            return super().top(state, users, k, exclude, demote)
        return Model.top(self, state, users, k, exclude, demote)

    def _logits(self, products: Tensor) -> Tensor:
        """``[levels, ...]``."""
        logits = torch.tensordot(self.decoder["mix"].T, products, 1)
        return logits + self.level_offsets.view(-1, *[1] * (logits.dim() - 1))

    def _level_weights(self) -> Tensor:
        return self.by_level.cumsum(1) if self.ordinal else self.by_level

    def _joined(self, channels: Tensor) -> Tensor:
        return channels.sum(1) if self.ordinal else channels.flatten(1)

    def _hear(self, sent: Tensor, keep: Tensor | None) -> tuple[Tensor, Tensor]:
        """What users and what items hear, ``[nodes, levels, width]``."""
        (user, item), silent = sent.split(self.sizes[:2]), self.node_dropout * self.training
        return (
            self.to_users((item, user), self.rated.flipped, self.channels.flipped, keep, silent),
            self.to_items((user, item), self.rated, self.channels, keep, silent),
        )


def dots(several: Tensor, rows: Tensor, one: Tensor, others: Tensor) -> Tensor:
    """``[n, ...]``: each vector of ``several[rows]`` times ``one[others]``; they broadcast."""
    shape, count = torch.broadcast_shapes(rows.shape, others.shape), several.shape[1]
    if rows.numel() * others.numel() == shape.numel():  # a whole tile
        return torch.einsum("...nw,...w->n...", several[rows], one[others])
    vectors = (
        rows.expand(shape).flatten() * count + torch.arange(count, device=rows.device)[:, None]
    )
    pairs = torch.stack([vectors.flatten(), others.expand(shape).flatten().repeat(count)])
    edges = Adjacency(pairs, (len(several) * count, len(one)))
    return edge_dot(edges, several.flatten(0, 1), one).view(count, *shape)
