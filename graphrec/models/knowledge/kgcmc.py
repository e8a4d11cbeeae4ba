from collections.abc import Mapping, Sequence
from copy import copy
from typing import Annotated, Any

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import embedding, normalize, pad
from torch_geometric.data import HeteroData

from graphrec.data import IS, RELATES, Sizes, Task
from graphrec.models.base import Model
from graphrec.models.export import as_factors, as_network
from graphrec.models.knowledge.gcmc import PUBLISHED, encoder_and_decoder, published_penalty
from graphrec.models.objectives import Batch, State, prior_loss
from graphrec.models.settings import MatrixCompletion, Share
from graphrec.models.unread import Unread
from graphrec.nn import ItemContext, NodeEmbeddings, views
from graphrec.nn.decoders import by_basis, dots
from graphrec.nn.functional import dropout, leaning
from graphrec.samplers import BiasedWalk
from graphrec.serving import Scorer

_SIBLINGS = 3.0


class KGCMC(Model, settings=MatrixCompletion):
    r"""Graph-attention matrix completion with knowledge-graph context (Sun and Chen).

    A :class:`GCMCEncoder` with attention gives each user and item a vector from the ratings. An
    :class:`ItemContext` adds two things to an item. In the local context, the user attends over the
    item's triples. The non-local one is a GRU over the entities that biased walks visit most. A
    gate mixes the two, and a :class:`BilinearDecoder` or a :class:`CosineDecoder` scores:

    .. math:: v_i(u) = v_i + \sigma(\omega) * c^{local}_i(u) + (1 - \sigma(\omega)) * c^{far}_i

    With ``linear``, the score is linear in the attended triples, so that ranking is a few matrix
    products. An item then also starts from the mean of all its neighbours, which is how one with
    no interaction yet gets a place. For ranking it also leans towards its siblings, the items with
    which it shares neighbours, and the more so the fewer likes it has.

    Args:
        neighbours: How many neighbours, and how many visited entities, are read (S).
        walks: The walks from each item (M).
        walk_steps: The steps of a walk (L).
        gamma: The weight of a step that stays near; see :class:`graphrec.samplers.BiasedWalk`.
        knowledge_weight: The weight of the knowledge graph's own loss (lambda).
        local, non_local: Whether each context is used.
        surroundings_weight, context_weight: With ``linear``, the lengths of that mean and of the
            two contexts. They are fixed, because learnt ones grow until the likes are memorised.
        siblings: With ``linear``, whether an item leans towards its siblings.
        sibling_weight: How far it does in the trained model; in training this is 3. By default it
            is chosen on validation data, and without any it stays 3.
        cold_share: With ``linear``, the share of items that a training step presents as new.

    Shapes: a graph in. Out come the decoder's ``"user"`` and ``"item"``, ``"user_query"`` as
    ``[seeds, factors]``, and ``"item_keys"`` and ``"item_values"`` as
    ``[seeds, neighbours, factors]``.
    """

    tasks = ("ranking", "rating")
    uses = (RELATES, IS)
    published = PUBLISHED | {
        "factors": 64,
        "hidden": 64,
        "node_dropout": 0.5,
        "dropout": 0.3,
        "negatives": 5,
        "batch_size": 512,
        "patience": 25,  # it is slow to start
        "regularization": 1e-4,
    }

    factors = 128
    popularity_weight = 0.6
    shared_negatives = 1024
    hide_targets = None
    neighbours: PositiveInt = 4
    walks: PositiveInt = 15
    walk_steps: PositiveInt = 8
    gamma: Annotated[float, Field(ge=0.001, le=0.999)] = 0.2
    knowledge_weight: NonNegativeFloat = 1e-4
    local: bool = True
    non_local: bool = True
    surroundings_weight: NonNegativeFloat = 1.0
    context_weight: NonNegativeFloat = 0.1
    siblings: bool = True
    sibling_weight: NonNegativeFloat | None = None
    cold_share: Share = 0.1

    def late_choices(self) -> Mapping[str, Sequence[Any]]:
        is_open = self.sibling_weight is None and self._has_siblings
        own = {"sibling_weight": [0.0, 0.7, 1.5, _SIBLINGS, 5.0, 8.0, 12.0]} if is_open else {}
        return {**own, **super().late_choices()}

    def unread(self, task: Task | None) -> Unread:
        yield from super().unread(task)
        if not self.linear:
            yield "surroundings_weight context_weight cold_share", "with linear=False"
        if not self.linear or task == "rating":
            yield "siblings sibling_weight", "unless it ranks with linear=True"
        if not self.siblings:
            yield "sibling_weight", "with siblings=False"
        if not self.non_local:
            yield "walks walk_steps gamma", "with non_local=False"
        if not (self.local or self.non_local):
            yield "neighbours context_weight", "with neither context"

    def build(self, sizes: Sizes) -> None:
        self.inputs = NodeEmbeddings(sizes.users, sizes.items, self.factors, self.initial_scale)
        self.encoder, self.decoder = encoder_and_decoder(self, attention=True)
        if sizes.entities:
            vectors = self.initial_scale * torch.randn(sizes.entities, self.factors)
            self.entities = nn.Parameter(pad(vectors, (0, 0, 0, 1)))
            walk = BiasedWalk(self.walks, self.walk_steps + 1, self.gamma)
            self.context = ItemContext(sizes, self.factors, self.neighbours, walk)
            if not self.linear:
                self.context_dense = nn.Linear(self.factors, self.factors, bias=False)

    def prepare(self, graph: HeteroData) -> None:
        if self.task == "rating":
            self.decoder.prepare(graph)
        if self.sizes.entities:
            self.context.prepare(graph)

    def forward(self, graph: HeteroData) -> State:
        x = self.inputs(graph)
        if not self.sizes.entities:
            return self.decoder(graph, *self.encoder(x, graph))
        users, items = views.seed_ids(graph, "user"), views.seed_ids(graph, "item")
        if self.linear:
            user, item, entities = self._encode_linearly(x, graph)
        else:
            (user, item), entities = self.encoder(x, graph), self.entities

        gate = self.context.gate.sigmoid()
        if self.non_local:
            far = (1 - gate) * self._unit(self.context.non_local(self.entities, items))
            item = item + (self.context_weight * far if self.linear else self.context_dense(far))
        state = self.decoder(graph, user, item) | {"entity": entities}
        if self.local:  # it depends on the user, so `products` finishes it
            keys, values = self.context.local(self.entities, items)
            values = self.context_weight * gate * self._unit(values) if self.linear else values
            query = self.context.query(self.inputs.rows(users, items[:0])).relu()
            state |= {"user_query": query, "item_keys": keys, "item_values": values}
        return state

    def products(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        """``[bases, ...]``: each user's vectors times the item's, with its local context."""
        products = dots(by_basis(state), users, state["item"], items)
        if "user_query" not in state:
            return products
        attention = dots(state["item_keys"], items, state["user_query"], users).softmax(0)
        user, values = by_basis(state)[..., : self.factors], state["item_values"]
        if self.linear:
            each = (
                (attention * dots(values, items, basis, users)).sum(0) for basis in user.unbind(1)
            )
            return products + torch.stack(list(each))
        local = self._unit(torch.einsum("s...,...sw->...w", attention, values[items]).tanh())
        user = user[users] @ self.context_dense.weight * self.context.gate.sigmoid()
        return products + torch.einsum("...nw,...w->n...", user, local)

    def score(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        products = self.products(state, users, items)
        return products[0] if self.task == "ranking" else self.decoder.expected(products)

    def loss(self, graph: HeteroData, batch: Batch) -> Tensor:
        if self.task == "ranking":
            loss = super().loss(graph, batch)
        else:
            products = self.products(self(graph), batch.users, batch.items)
            loss = self.decoder.loss(products, views.levels(graph)[0][batch.edges])
            loss = loss + prior_loss(self, graph, self.shrinkage)
        if self.sizes.entities and self.knowledge_weight:
            triples = min(len(batch.edges), 1024)
            loss = loss + self.knowledge_weight * self.context.loss(self.entities, triples)
        return loss + published_penalty(self)

    @property
    def is_dot_product(self) -> bool:
        return getattr(self, "task", None) == "ranking" and not (self.local and self.sizes.entities)

    def export(self, graph: HeteroData) -> Scorer:
        tile = (256, 512) if self.linear else (32, 256)
        scorer = (as_factors if self.is_dot_product else as_network)(self, graph, tile_shape=tile)
        if self._has_siblings:  # the entities' messages add straight to an item's vector
            slopes = pad(torch.eye(self.factors), (0, 1, 0, 1))
            scorer.terms["entity_slopes"] = slopes.numpy()
        return scorer

    def _encode_linearly(self, x: Tensor, graph: HeteroData) -> tuple[Tensor, Tensor, Tensor]:
        """The seed users' and items' vectors, and the entities' that explain a fact."""
        ids, seeds = views.node_ids(graph, "item"), views.seeds(graph, "item")
        user, item = x.split([graph["user"].num_nodes, graph["item"].num_nodes])
        likes, surroundings = views.item_degree(graph), self._neighbour_mean(ids)
        item = item * (likes > 0)[:, None] + surroundings  # those alone, until it is liked
        user, every = self.encoder(torch.cat([user, item]), _with_every_item(graph))
        item = embedding(seeds, every)
        if self.training:
            is_cold = torch.rand(len(item), 1, device=item.device) < self.cold_share
            item = embedding(seeds, surroundings).where(is_cold, item)
        if not self._has_siblings:
            return user, item, self.entities
        siblings, messages = self.context.siblings(normalize(every), ids)
        weight = _SIBLINGS if self.training else self.chosen("sibling_weight")
        item = leaning(item, embedding(seeds, siblings), likes[seeds], weight)
        return user, item, self.entities if "seed" in graph["item"] else messages

    @property
    def _has_siblings(self) -> bool:
        ranks = getattr(self, "task", None) == "ranking"
        return self.siblings and self.linear and ranks and self.sizes.entities > 0

    def _neighbour_mean(self, items: Tensor | None) -> Tensor:
        mean = self.context.neighbour_mean(self.entities, items)
        # A cosine needs only its direction. For ratings, shrinkage must be able to shorten it.
        return self.surroundings_weight * (normalize(mean) if self.task == "ranking" else mean)

    def _unit(self, context: Tensor) -> Tensor:
        return normalize(dropout(context, self.dropout, self.training and not self.linear), dim=-1)


def _with_every_item(graph: HeteroData) -> HeteroData:
    graph = copy(graph)
    graph["item"].pop("seed", None)
    return graph
