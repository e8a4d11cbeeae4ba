import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn
from torch.nn.functional import embedding
from torch_geometric.data import HeteroData

from graphrec.data import IS, RELATES, Sizes, Task
from graphrec.models.base import Model
from graphrec.models.objectives import Batch, State
from graphrec.models.settings import PLAIN_DOT, Embeddings
from graphrec.models.unread import Unread
from graphrec.nn import CosineDecoder, NodeEmbeddings, hinge_loss, views
from graphrec.nn.facts import Facts, entity_state
from graphrec.nn.functional import table_rows


class CFKG(Model, settings=Embeddings):
    r"""TransE over the knowledge graph, with liking as one more relation (Ai et al., 2018).

    .. math:: s_{ui} = -\|e_u + e_{like} - e_i\|^2

    That ranks as the published distance does, and is a dot product. With a ``temperature`` the
    score is the cosine of the two vectors instead. An item takes the place of its own entity.

    Args:
        knowledge_weight: The weight of the knowledge graph's own loss.

    Shapes: a graph in; ``"user"`` and ``"item"`` out, each ``[seeds, factors + 1]``, or with two
    more columns under the distance.
    """

    needs = (RELATES, IS)
    published = PLAIN_DOT | {
        "objective": "hinge",
        "knowledge_weight": 1.0,
        "learning_rate": 0.001,
        "batch_size": 2048,
    }

    knowledge_weight: NonNegativeFloat = 0.1

    def unread(self, task: Task | None) -> Unread:
        yield from super().unread(task)
        yield "network_rate", "since it has no layers"

    def build(self, sizes: Sizes) -> None:
        self.inputs = NodeEmbeddings(sizes.users, sum(sizes[1:3]), self.factors, self.initial_scale)
        relations = 2 * (sizes.relations + 2)
        self.shift = nn.Parameter(self.initial_scale * torch.randn(relations, self.factors))
        self.decoder = CosineDecoder(self.temperature, self.popularity_weight)

    def prepare(self, graph: HeteroData) -> None:
        self.facts = Facts.among_all(graph, likes=False)

    def forward(self, graph: HeteroData) -> State:
        user, item = views.seed_rows(graph, self.inputs(graph))
        state = self.decoder(graph, user + self.shift[self.sizes.relations + 1], item)
        if self.temperature is None:
            (user, one), (item, bias) = (state[side].split(self.factors, 1) for side in state)
            user_norm, item_norm = (x.square().sum(1, keepdim=True) for x in (user, item))
            state["user"] = torch.cat([2 * user, one, -user_norm], 1)
            state["item"] = torch.cat([item, bias - item_norm, torch.ones_like(bias)], 1)
        return state | entity_state(self, graph)

    def loss(self, graph: HeteroData, batch: Batch) -> Tensor:
        (head, relation, tail), table = self.facts.sample(len(batch.edges)), self.inputs.table
        other = torch.randint_like(tail, self.sizes.users, len(table))
        rows = table_rows(table, torch.stack([head, tail, other]))
        true, false = -(rows[0] + embedding(relation, self.shift) - rows[1:]).square().sum(2)
        return super().loss(graph, batch) + self.knowledge_weight * hinge_loss(true, false[:, None])
