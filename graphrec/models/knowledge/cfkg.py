from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding
from torch_geometric.data import HeteroData

from graphrec.data import Sizes
from graphrec.models.base import State
from graphrec.models.embedding import PLAIN_DOT
from graphrec.models.gradient import Batch
from graphrec.models.knowledge.joint import JointModel
from graphrec.nn import hinge_loss
from graphrec.nn.functional import table_rows


class CFKG(JointModel):
    r"""TransE over the knowledge graph, with liking as one more relation (Ai et al., 2018).

    With no ``temperature`` the score is :math:`-\|e_u + e_{like} - e_i\|^2`, which ranks as the
    published distance does and is a dot product. With one it is the cosine of the two.
    """

    published: ClassVar = PLAIN_DOT | {
        "objective": "hinge",
        "knowledge_weight": 1.0,
        "learning_rate": 0.001,
        "batch_size": 2048,
    }

    def build(self, sizes: Sizes) -> None:
        super().build(sizes)
        self.shift = nn.Parameter(self.initial_scale * torch.randn(self.relations, self.factors))

    def embed(self, users: Tensor, items: Tensor, batch: Batch | None) -> tuple[Tensor, Tensor]:
        user, item = super().embed(users, items, batch)
        return user + self.shift[self.sizes.relations + 1], item

    def states(self, users: Tensor, items: Tensor, batch: Batch | None) -> State:
        state = super().states(users, items, batch)
        if self.temperature is not None:
            return state
        (user, one), (item, bias) = (state[side].split(self.factors, 1) for side in state)
        user_norm, item_norm = (x.square().sum(1, keepdim=True) for x in (user, item))
        return {
            "user": torch.cat([2 * user, one, -user_norm], 1),
            "item": torch.cat([item, bias - item_norm, torch.ones_like(bias)], 1),
        }

    def loss(self, graph: HeteroData, batch: Batch) -> Tensor:
        head, relation, tail = self.facts.sample(len(batch.edges))
        other = torch.randint_like(tail, self.sizes.users, len(self.table))
        rows = table_rows(self.table, torch.stack([head, tail, other]))
        true, false = -(rows[0] + embedding(relation, self.shift) - rows[1:]).square().sum(2)
        return super().loss(graph, batch) + self.knowledge_weight * hinge_loss(true, false[:, None])
