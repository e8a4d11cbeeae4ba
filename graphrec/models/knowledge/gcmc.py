from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, embedding
from torch_geometric.data import HeteroData

from graphrec.data import RATES, Sizes
from graphrec.data.levels import rating_levels
from graphrec.models.base import Share, State
from graphrec.models.embedding import PLAIN_DOT
from graphrec.models.gradient import Batch
from graphrec.models.sampled import SampledModel
from graphrec.nn import RatingConv
from graphrec.nn.functional import dropout, table_rows
from graphrec.ops import Adjacency, edge_dot
from graphrec.ops.sorting import numbered
from graphrec.samplers.neighbourhoods import Neighbourhoods

_RATED_BY = ("item", "rated_by", "user")
_Way = tuple[Adjacency, Adjacency]  # the edges into one side, and their channels

PUBLISHED = PLAIN_DOT | {
    "linear": False,
    "layers": 1,
    "objective": "logistic",
    "hide_targets": False,
    "edge_dropout": 0.0,
    "shrinkage": 0.0,
    "learning_rate": 0.01,
}


class GCMC(SampledModel):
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

    def search_space(self) -> Mapping[str, Sequence[Any]]:
        return {**super().search_space(), "layers": [1, 2, 3], **self.around("shrinkage")}

    def bytes_needed(self, sizes: Sizes, events: int) -> float:
        """A pass over the whole graph keeps each layer's shares of every edge."""
        is_whole = events < self.sample_from or not self.linear
        return super().bytes_needed(sizes, events) + 240 * events * is_whole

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
        channels = self.rated
        if self.levels > 1:
            channels = RatingConv.channels(self.rated, self.level, self.levels)
        self.ways = [(self.rated.flipped, channels.flipped), (self.rated, channels)]
        self.sparse &= self.linear

    def inputs(self, users: Tensor | None, items: Tensor | None) -> Tensor:
        """What a linear encoder starts from: for these users and then items, or for all."""
        if users is None or items is None:
            return self.table
        return table_rows(self.table, torch.cat([users, self.sizes.users + items]))

    def embed(self, users: Tensor, items: Tensor, batch: Batch | None) -> tuple[Tensor, Tensor]:
        x, ways, keeps = None, self.ways, list[Tensor | None]([None, None])
        if batch is not None and self.sparse:
            x, ways = self._sample(users, items, batch)
            users, items = (torch.arange(len(each), device=self.device) for each in (users, items))
            keeps = [self.kept(len(edges)) for edges, _ in ways]
        elif batch is not None and (self.hide_targets or self.edge_dropout):
            keep = self.kept(len(self.rated))
            keep[batch.edges] &= not self.hide_targets
            keeps = [keep, keep]
        if not self.linear:
            heard = zip(self._hear(self._level_weights(), ways, keeps), (users, items), strict=True)
            user, item = (
                dropout(self._joined(x.index_select(0, nodes)).relu(), self.dropout, self.training)
                for x, nodes in heard
            )
            return self.user_dense(user), self.item_dense(item)
        total = latest = self.inputs(None, None) if x is None else x
        for layer in range(self.layers):
            sent = latest[:, None].expand(-1, self.levels, -1)
            if layer == 0 and self.levels > 1:
                sent = sent + self._level_weights()
            latest = torch.cat(self._hear(sent, ways, keeps)).sum(1)
            total = total + latest
        rows = embedding(torch.cat([users, ways[0][0].size[1] + items]), total)
        return rows[: len(users)], rows[len(users) :]

    def states(self, users: Tensor, items: Tensor, batch: Batch | None) -> State:
        if self.task == "ranking":
            return super().states(users, items, batch)
        user, item = self.embed(users, items, batch)
        return {"user": user @ self.decoder["bases"], "item": item}

    def loss(self, graph: HeteroData, batch: Batch) -> Tensor:
        if self.task == "ranking":
            return super().loss(graph, batch)
        (users, row), (items, column) = numbered(batch.users), numbered(batch.items)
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

    def factors_of(self, state: State) -> tuple[Tensor, Tensor] | None:
        is_plain = self.task == "ranking" and "query" not in state
        return super().factors_of(state) if is_plain else None

    def _logits(self, products: Tensor) -> Tensor:
        """``[levels, ...]``."""
        logits = torch.tensordot(self.decoder["mix"].T, products, 1)
        return logits + self.level_offsets.view(-1, *[1] * (logits.dim() - 1))

    def _level_weights(self) -> Tensor:
        return self.by_level.cumsum(1) if self.ordinal else self.by_level

    def _joined(self, channels: Tensor) -> Tensor:
        return channels.sum(1) if self.ordinal else channels.flatten(1)

    def _sample(self, users: Tensor, items: Tensor, batch: Batch) -> tuple[Tensor, list[_Way]]:
        """The inputs of the nodes that a batch reaches, these first, and the edges among them."""
        whole, targets = {_RATED_BY: self.rated.flipped, RATES: self.rated}, torch.stack(batch[1:3])
        hidden = {_RATED_BY: targets.flip(0), RATES: targets} if self.hide_targets else None
        found = Neighbourhoods(whole, self.hops(self.layers))(
            {"user": users, "item": items}, hidden
        )
        ways = [(edges, edges) for edges in map(found.adjacency, whole)]
        return self.inputs(found.nodes["user"], found.nodes["item"]), ways

    def _hear(self, sent: Tensor, ways: list[_Way], keeps: Sequence[Tensor | None]) -> list[Tensor]:
        """What users and what items hear, ``[nodes, levels, width]``."""
        (user, item), silent = sent.split(ways[1][0].size), self.node_dropout * self.training
        return [
            self.to_users((item, user), *ways[0], keeps[0], silent),
            self.to_items((user, item), *ways[1], keeps[1], silent),
        ]


def dots(several: Tensor, rows: Tensor, one: Tensor, others: Tensor) -> Tensor:
    """``[n, ...]``: each vector of ``several[rows]`` times ``one[others]``; they broadcast."""
    shape, count = torch.broadcast_shapes(rows.shape, others.shape), several.shape[1]
    if rows.shape == (1, shape[-1]) and others.shape == (shape[0], 1):  # laid out for a softmax
        if len(others) == 1:
            return (_rows(several, rows[0]) @ one[others[0, 0]]).T[:, None].contiguous()
        return embedding(others[:, 0], one) @ _rows(several, rows[0]).permute(1, 2, 0)
    if rows.numel() * others.numel() == shape.numel():  # any other whole tile
        return torch.einsum("...nw,...w->n...", several[rows], _rows(one, others))
    vectors = (
        rows.expand(shape).flatten() * count + torch.arange(count, device=rows.device)[:, None]
    )
    pairs = torch.stack([vectors.flatten(), others.expand(shape).flatten().repeat(count)])
    edges = Adjacency(pairs, (len(several) * count, len(one)))
    return edge_dot(edges, several.flatten(0, 1), one).view(count, *shape)


def _rows(table: Tensor, index: Tensor) -> Tensor:
    """``table[index]``, with no copy for consecutive rows, which is how a ranking asks."""
    if index.is_cpu and index.numel() and (index.flatten().diff() == 1).all():
        return table.narrow(0, int(index.flatten()[0]), index.numel()).unflatten(0, index.shape)
    return table[index]
