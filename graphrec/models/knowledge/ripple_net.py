from typing import ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import embedding, pad
from torch_geometric.data import HeteroData

from graphrec.data import RATES, Sizes
from graphrec.models.base import State
from graphrec.models.embedding import PLAIN_DOT
from graphrec.models.gradient import Batch
from graphrec.models.knowledge.facts import drawn, projected
from graphrec.models.knowledge.joint import JointModel
from graphrec.models.profiles import Profiles
from graphrec.models.ranking import Objective
from graphrec.nn.functional import table_rows
from graphrec.ops import Adjacency, Rows, edge_dot, neighbour_sum

_LOTS = 65_521  # a prime


class RippleNet(JointModel):
    r"""Preferences that spread from a user's items through the knowledge graph (Wang et al., 2018).

    Hop :math:`k` holds sampled triples. From :math:`v = e_i`, each hop gives
    :math:`o_k = \sum softmax(v^\top R h)\, t` and :math:`v \gets W (v + o_k)`. The score is
    :math:`v^\top \sum_k o_k`. A hop that leads nowhere repeats the one before it.

    Args:
        hops: The number of hops.
        memory: The triples in each.
    """

    pair_cost: ClassVar = 100
    per_item: ClassVar = ("item", "bias")
    published: ClassVar = PLAIN_DOT | {
        "objective": "logistic",
        "negatives": 1,
        "learning_rate": 0.02,
        "network_rate": 1.0,
        "regularization": 1e-7,
    }

    factors: PositiveInt = 16
    hops: PositiveInt = 2
    memory: PositiveInt = 32
    temperature: None = None
    shared_negatives: None = None
    objective: Objective = "softmax"
    negatives: PositiveInt = 4
    knowledge_weight: NonNegativeFloat = 0.01
    learning_rate: PositiveFloat = 0.02

    def build(self, sizes: Sizes) -> None:
        super().build(sizes)
        noise = self.initial_scale * torch.randn(self.relations, self.factors, self.factors)
        self.matrices = nn.Parameter(torch.eye(self.factors) + noise)
        self.update = nn.Linear(self.factors, self.factors, bias=False)
        nn.init.eye_(self.update.weight)

    def prepare(self, graph: HeteroData) -> None:
        super().prepare(graph)
        leaving, (user, item) = self.facts.by_head(len(self.table)), graph[RATES].edge_index
        # After the users comes one for each item, who likes it alone. Newcomers are made of them.
        alone, count = torch.arange(self.sizes.items).to(item), sum(self.sizes[:2])
        user, item = torch.cat([user, self.sizes.users + alone]), torch.cat([item, alone])
        node, hops = self.sizes.users + item, list[Tensor]()
        for _ in range(self.hops):
            reached = leaving.select(node, most=self.memory)
            hop = drawn(
                Rows.from_pairs(user[reached.owners()], reached.columns, count),
                self.memory,
            )
            hops.append(hop.where(hop >= 0, hops[-1]) if hops else hop)
            user, node = (hop >= 0).nonzero()[:, 0], self.facts.tail[hop[hop >= 0]]
        self.ripples = torch.stack(hops, 1)

    def states(self, users: Tensor, items: Tensor, batch: Batch | None) -> State:
        """Users share triples, so each triple's key and tail is computed once. Row 0 is none."""
        facts = pad(self.ripples[users].flatten(), (0, 1), value=-1)
        facts, place = facts.unique(return_inverse=True)
        head, relation, tail = (part[facts] for part in self.facts)
        ends = table_rows(self.table, torch.cat([tail, self.sizes.users + items]))
        tails, item = ends.split([len(facts), len(items)])
        return {
            "ripples": place[:-1].view(len(users), self.hops, -1),
            "keys": projected(self.table, head, relation, self.matrices),
            "tails": tails * (facts >= 0)[:, None],
            "item": item,
            "bias": self.item_bias(items),
        }

    def encode(self, graph: HeteroData) -> State:
        nodes = torch.arange(len(self.ripples), device=self.device)
        return self.states(nodes, nodes[: self.sizes.items], None)

    def vectors(self, state: State, kind: str) -> Tensor | None:
        return state.get(kind)

    def factors_of(self, state: State) -> None:
        return None

    def users(self, state: State, stand_in: State, profiles: Profiles) -> State:
        """Each place takes the triple of the item or friend that draws the lowest lot for it.

        A node always draws the same lots, so that removing one changes only its own places.
        """
        ripples, place = state["ripples"], torch.arange(self.memory, device=self.device)
        row = torch.cat([profiles.items.owners(), profiles.friends.owners()])
        node = torch.cat([self.sizes.users + profiles.items.columns, profiles.friends.columns])
        lots = (node[:, None] * 40_503 + place * 7919).remainder(_LOTS).square() % _LOTS
        lots += _LOTS * (ripples[node, 0] == 0)  # one that leads nowhere comes last
        none = 2 * _LOTS * len(ripples)
        lowest = row.new_full((profiles.size, self.memory), none).scatter_reduce_(
            0, row[:, None].expand_as(lots), lots * len(ripples) + node[:, None], "amin"
        )
        chosen = ripples[lowest % len(ripples), :, place].mT
        return state | {"ripples": chosen * (lowest[:, None] < none)}

    def score(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        v, response = state["item"][items].T.expand(len(users), -1, -1), torch.zeros(())
        for hop in state["ripples"][users].unbind(1):
            heard = state["tails"][hop].mT @ (state["keys"][hop] @ v).softmax(1)
            v, response = self.update.weight @ (v + heard), response + heard
        return (v * response).sum(1) + state["bias"][items]

    def score_pairs(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        users, items = torch.broadcast_tensors(users, items)
        v, response = embedding(items.flatten(), state["item"]), torch.zeros(())
        pair = torch.arange(len(v), device=v.device).repeat_interleave(self.memory)
        for hop in state["ripples"][users.flatten()].unbind(1):
            edges = Adjacency(torch.stack([hop.flatten(), pair]), (len(state["keys"]), len(v)))
            shares = edge_dot(edges, state["keys"], v).view(-1, self.memory).softmax(1)
            heard = neighbour_sum(edges, state["tails"], shares.flatten())
            v, response = self.update(v + heard), response + heard
        return (v * response).sum(1).view(users.shape) + state["bias"][items]

    def loss(self, graph: HeteroData, batch: Batch) -> Tensor:
        head, relation, tail = self.facts.sample(min(len(batch.edges), 1024))
        keys = projected(self.table, head, relation, self.matrices)
        plausible = (keys * table_rows(self.table, tail)).sum(1).sigmoid().mean()
        return super().loss(graph, batch) - self.knowledge_weight * plausible

    def tile_shape(self) -> tuple[int, int]:
        return 16, 512
