from typing import Annotated, ClassVar

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import normalize, pad
from torch_geometric.data import HeteroData

from graphrec.data import IS, RELATES, Sizes
from graphrec.models.base import Share, State
from graphrec.models.gradient import Batch
from graphrec.models.knowledge.base import KnowledgeModel
from graphrec.models.knowledge.context import ItemContext
from graphrec.models.knowledge.gcmc import GCMC, PUBLISHED, dots
from graphrec.nn.functional import dropout, table_rows
from graphrec.samplers import BiasedWalk


class KGCMC(GCMC, KnowledgeModel):
    r"""Graph-attention matrix completion with an item's context in a knowledge graph.

    :class:`GCMC`'s encoder attends over its edges. An item also gets a local context, in which
    the user attends over its neighbours in the knowledge graph, and a non-local one, a GRU over
    the entities that biased walks visit most. A gate mixes the two:

    .. math:: c_i(u) = \sigma(\omega) * c^{local}_i(u) + (1 - \sigma(\omega)) * c^{far}_i

    With ``linear``, the score is linear in the attended neighbours, so that ranking is a few matrix
    products. An item then also starts from the mean of all its neighbours, which is how one with
    no interaction yet gets a place.

    Args:
        neighbours: How many neighbours, and how many visited entities, are read (S).
        walks: The walks from each item (M).
        walk_steps: The steps of a walk (L).
        gamma: The weight of a step that stays near; see :class:`graphrec.samplers.BiasedWalk`.
        knowledge_weight: The weight of the knowledge graph's own loss (lambda).
        local, non_local: Whether each context is used.
        surroundings_weight, context_weight: With ``linear``, the lengths of that mean and of the
            two contexts. They are fixed, because learnt ones grow until the likes are memorised.
        cold_share: With ``linear``, the share of items that a training step presents as new.
    """

    uses: ClassVar = (RELATES, IS)
    published: ClassVar = PUBLISHED | {
        "hidden": 64,
        "node_dropout": 0.5,
        "dropout": 0.3,
        "negatives": 5,
        "batch_size": 512,
        "wait": 25,  # it is slow to start
        "regularization": 1e-4,
    }
    attends: ClassVar = True
    pair_cost: ClassVar = 15
    per_user: ClassVar = ("user", "query")
    per_item: ClassVar = ("item", "keys", "values")

    neighbours: PositiveInt = 4
    walks: PositiveInt = 15
    walk_steps: PositiveInt = 8
    gamma: Annotated[float, Field(ge=0.001, le=0.999)] = 0.2
    knowledge_weight: NonNegativeFloat = 1e-4
    local: bool = True
    non_local: bool = True
    surroundings_weight: NonNegativeFloat = 1.0
    context_weight: NonNegativeFloat = 0.1
    cold_share: Share = 0.1

    def build(self, sizes: Sizes) -> None:
        super().build(sizes)
        if not self.linear:
            self.item_dense = nn.Linear(self.user_dense.in_features, self.factors, bias=False)
        if not sizes.entities:
            return
        self.entities = nn.Parameter(
            pad(self.initial_scale * torch.randn(sizes.entities, self.factors), (0, 0, 0, 1))
        )
        walk = BiasedWalk(self.walks, self.walk_steps + 1, self.gamma)
        self.context = ItemContext(sizes, self.factors, self.neighbours, walk)
        if not self.linear:
            self.context_dense = nn.Linear(self.factors, self.factors, bias=False)

    def prepare(self, graph: HeteroData) -> None:
        super().prepare(graph)
        if self.sizes.entities:
            self.context.prepare(graph)

    def inputs(self, users: Tensor | None, items: Tensor | None) -> Tensor:
        own = super().inputs(users, items)
        if not self.sizes.entities:
            return own
        surroundings, is_liked = self._surroundings(items), self.rated.degree[:, None] > 0
        user, item = own.split([len(own) - len(surroundings), len(surroundings)])
        return torch.cat(
            [user, item * (is_liked if items is None else is_liked[items]) + surroundings]
        )

    def embed(self, users: Tensor, items: Tensor, batch: Batch | None) -> tuple[Tensor, Tensor]:
        user, item = super().embed(users, items, batch)
        if not self.sizes.entities:
            return user, item
        if self.linear and batch is not None:
            cold = (torch.rand(len(items), device=self.device) < self.cold_share).nonzero()[:, 0]
            item = item.index_copy(0, cold, self._surroundings(items[cold]))
        if not self.non_local:
            return user, item
        far = self._settled(self.context.non_local(self.entities, items))
        far = (1 - self.context.gate.sigmoid()) * far
        return user, item + (self.context_weight * far if self.linear else self.context_dense(far))

    def states(self, users: Tensor, items: Tensor, batch: Batch | None) -> State:
        state = super().states(users, items, batch)
        if not (self.sizes.entities and self.local):
            return state
        keys, values = self.context.local(self.entities, items)
        if self.linear:
            values = self.context_weight * self.context.gate.sigmoid() * self._settled(values)
        query = self.context.query(table_rows(self.table, users)).relu()
        return state | {"query": query, "keys": keys, "values": values}

    def products(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        products = super().products(state, users, items)
        if "query" not in state:
            return products
        shares = dots(state["keys"], items, state["query"], users).softmax(0)
        user = self.user_vectors(state)[..., : self.factors]
        if self.linear:
            by_basis = (dots(state["values"], items, basis, users) for basis in user.unbind(1))
            return products + torch.stack([(shares * each).sum(0) for each in by_basis])
        near = torch.einsum("s...,...sw->...w", shares, state["values"][items]).tanh()
        reading = user[users] @ self.context_dense.weight * self.context.gate.sigmoid()
        return products + torch.einsum("...nw,...w->n...", reading, self._settled(near))

    def loss(self, graph: HeteroData, batch: Batch) -> Tensor:
        loss = super().loss(graph, batch)
        if self.sizes.entities and self.knowledge_weight:
            count = min(len(batch.edges), 1024)
            loss = loss + self.knowledge_weight * self.context.loss(self.entities, count)
        return loss

    def entity_vectors(self, graph: HeteroData) -> Tensor:
        return self.entities.detach()

    def tile_shape(self) -> tuple[int, int]:
        return super().tile_shape() if self.linear else (32, 256)

    def _surroundings(self, items: Tensor | None) -> Tensor:
        mean = self.context.surroundings(self.entities, items)
        # A cosine needs only its direction. For ratings, shrinkage must be able to shorten it.
        return self.surroundings_weight * (normalize(mean) if self.task == "ranking" else mean)

    def _settled(self, context: Tensor) -> Tensor:
        return normalize(dropout(context, self.dropout, self.training and not self.linear), dim=-1)
