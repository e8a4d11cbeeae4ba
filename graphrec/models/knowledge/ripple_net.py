from copy import copy

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import embedding, pad
from torch_geometric.data import HeteroData

from graphrec.data import IS, RATES, RELATES, Sizes
from graphrec.models.base import Model
from graphrec.models.export import as_network
from graphrec.models.objectives import Batch, State
from graphrec.models.settings import PLAIN_DOT, Embeddings
from graphrec.nn import NodeEmbeddings, views
from graphrec.nn.facts import Facts, drawn, entity_state, projected
from graphrec.nn.functional import table_rows
from graphrec.ops import Adjacency, Rows, edge_dot, neighbour_sum
from graphrec.serving import Scorer
from graphrec.serving.profiles import Profiles

_LOTS = 65_521  # a prime


class RippleNet(Model, settings=Embeddings):
    r"""Preferences that spread from a user's items through the knowledge graph (Wang et al., 2018).

    Hop :math:`k` holds sampled triples. From :math:`v = e_i`, each hop gives
    :math:`o_k = \sum softmax(v^\top R h)\, t` and :math:`v \gets W (v + o_k)`. The score is
    :math:`v^\top \sum_k o_k`. A hop that leads nowhere repeats the one before it.

    In training, the triples reached from the item being predicted are left out. The published code
    keeps them, and so learns to recognise an item's own triples, which is of no use for a new item.

    Args:
        hops: The number of hops.
        memory: The triples in each.
        knowledge_weight: The weight of the knowledge graph's own loss.

    Shapes: a graph in. Out come ``"ripples"`` as ``[seed users, hops, memory]`` rows of ``"keys"``
    and ``"tails"``, and ``"item"`` as ``[seed items, factors]``.
    """

    needs = (RELATES, IS)
    published = PLAIN_DOT | {
        "objective": "logistic",
        "negatives": 1,
        "learning_rate": 0.02,
        "network_rate": 1.0,
        "regularization": 1e-7,
    }

    factors = 16
    hops: PositiveInt = 2
    memory: PositiveInt = 32
    temperature: None = None
    shared_negatives: None = None
    network_rate = 0.1
    negatives = 4
    knowledge_weight: NonNegativeFloat = 0.01
    learning_rate = 0.02

    def build(self, sizes: Sizes) -> None:
        self.inputs = NodeEmbeddings(sizes.users, sum(sizes[1:3]), self.factors, self.initial_scale)
        noise = self.initial_scale * torch.randn(
            2 * (sizes.relations + 2), self.factors, self.factors
        )
        self.matrices = nn.Parameter(torch.eye(self.factors) + noise)
        self.update = nn.Linear(self.factors, self.factors, bias=False)
        nn.init.eye_(self.update.weight)

    def prepare(self, graph: HeteroData) -> None:
        self.facts = Facts.among_all(graph, likes=False)
        leaving, (user, item) = self.facts.by_head(len(self.inputs.table)), graph[RATES].edge_index
        # After the users comes one for each item, who likes it alone. Newcomers are made of them.
        alone, count = torch.arange(self.sizes.items).to(item), sum(self.sizes[:2])
        user, item = torch.cat([user, self.sizes.users + alone]), torch.cat([item, alone])
        root, hops = item, list[Tensor]()
        node = self.sizes.users + item
        for _ in range(self.hops):
            reached = leaving.select(node, most=self.memory)
            start, entries = reached.owners(), torch.arange(len(reached.columns)).to(item)
            chosen = drawn(Rows.from_pairs(user[start], entries, count), self.memory)
            hop = pad(torch.stack([reached.columns, root[start]]), (0, 1), value=-1)[:, chosen]
            hops.append(hop.where(chosen >= 0, hops[-1]) if hops else hop)
            (fact, root), user = hop[:, chosen >= 0], (chosen >= 0).nonzero()[:, 0]
            node = self.facts.tail[fact]
        self.ripples, self.roots = torch.stack(hops, 2)  # each triple, and the item it came from

    def forward(self, graph: HeteroData) -> State:
        """Users share triples, so each triple's key and tail is computed once. Row 0 is none."""
        users, items = graph["user"].get("seed", slice(None)), views.seeds(graph, "item")
        ripples = self.ripples[users]
        if "target" in graph["user"]:
            ripples = _refilled(ripples, self.roots[users] != graph["user"].target[:, None, None])
        facts = pad(ripples.flatten(), (0, 1), value=-1)
        facts, place = facts.unique(return_inverse=True)
        head, relation, tail = (part[facts] for part in self.facts)
        ends = table_rows(self.inputs.table, torch.cat([tail, self.sizes.users + items]))
        tails, item = ends.split([len(facts), len(items)])
        return {
            "ripples": place[:-1].view(-1, self.hops, self.memory),
            "keys": projected(self.inputs.table, head, relation, self.matrices),
            "tails": tails * (facts >= 0)[:, None],
            "item": item,
            "item_bias": self.popularity_weight * views.log_popularity(graph)[items],
        } | entity_state(self, graph)

    def fold_in(self, state: State, profiles: Profiles) -> State:
        """Each place takes the triple of the item or friend that draws the lowest lot for it.

        A node always draws the same lots, so that removing one changes only its own places.
        """
        ripples, items, friends = state["ripples"], profiles.items, profiles.friends
        row = ripples.new_tensor(np.concatenate([items.owners(), friends.owners()]))
        node = ripples.new_tensor(
            np.concatenate([self.sizes.users + items.columns, friends.columns])
        )
        place = torch.arange(self.memory, device=ripples.device)
        lots = (node[:, None] * 40_503 + place * 7919).remainder(_LOTS).square() % _LOTS
        lots += _LOTS * (ripples[node, 0] == 0)  # one that leads nowhere comes last
        none = 2 * _LOTS * len(ripples)
        lowest = row.new_full((profiles.size, self.memory), none).scatter_reduce_(
            0, row[:, None].expand_as(lots), lots * len(ripples) + node[:, None], "amin"
        )
        chosen = ripples[lowest % len(ripples), :, place].mT
        return {"ripples": chosen * (lowest[:, None] < none)}

    def score_all(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        v, response = state["item"][items].T.expand(len(users), -1, -1), torch.zeros(())
        for hop in state["ripples"][users].unbind(1):
            output = state["tails"][hop].mT @ (state["keys"][hop] @ v).softmax(1)
            v, response = self.update.weight @ (v + output), response + output
        return (v * response).sum(1) + state["item_bias"][items]

    def score(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        users, items = torch.broadcast_tensors(users, items)
        v, response = embedding(items.flatten(), state["item"]), torch.zeros(())
        pair = torch.arange(len(v), device=v.device).repeat_interleave(self.memory)
        for hop in state["ripples"][users.flatten()].unbind(1):
            edges = Adjacency.of_indices(hop.flatten(), pair, (len(state["keys"]), len(v)))
            shares = edge_dot(edges, state["keys"], v).view(-1, self.memory).softmax(1)
            output = neighbour_sum(edges, state["tails"], shares.flatten())
            v, response = self.update(v + output), response + output
        return (v * response).sum(1).view(users.shape) + state["item_bias"][items]

    def loss(self, graph: HeteroData, batch: Batch) -> Tensor:
        head, relation, tail = self.facts.sample(min(len(batch.edges), 1024))
        keys = projected(self.inputs.table, head, relation, self.matrices)
        plausible = (keys * table_rows(self.inputs.table, tail)).sum(1).sigmoid().mean()
        graph, (users, items) = copy(graph), graph[RATES].edge_index[:, batch.edges]
        graph["user"].seed, graph["user"].target = users, items  # a ripple set for each like
        batch = batch._replace(users=torch.arange(len(users), device=users.device))
        return super().loss(graph, batch) - self.knowledge_weight * plausible

    def export(self, graph: HeteroData) -> Scorer:
        return as_network(self, graph, tile_shape=(16, 512))


def _refilled(ripples: Tensor, is_kept: Tensor) -> Tensor:
    """Each hop's kept triples, repeated to fill its places; -1 if it keeps none."""
    kept_first, count = (~is_kept).argsort(dim=2, stable=True), is_kept.sum(2, keepdim=True)
    place = torch.arange(ripples.shape[2], device=ripples.device) % count.clamp(min=1)
    return ripples.gather(2, kept_first.gather(2, place)).where(count > 0, -1)
