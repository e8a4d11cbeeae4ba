"""Models that embed users, items and entities in one table."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from graphrec.data import IS, RELATES, Sizes
from graphrec.models.knowledge.base import KnowledgeModel
from graphrec.models.knowledge.facts import Facts, entity_nodes


class JointModel(KnowledgeModel):
    """Entities follow the items in :attr:`table`, and an item takes the place of its own entity.

    Args:
        knowledge_weight: The weight of the knowledge graph's own loss.
    """

    needs: ClassVar = (RELATES, IS)
    likes_are_facts: ClassVar = False

    knowledge_weight: NonNegativeFloat = 0.1
    network_rate: PositiveFloat = 0.1

    def search_space(self) -> Mapping[str, Sequence[Any]]:
        return {**super().search_space(), **self.around("knowledge_weight")}

    def build(self, sizes: Sizes) -> None:
        self.table = nn.Parameter(self.initial_scale * torch.randn(sum(sizes[:3]), self.factors))
        self.relations = 2 * (sizes.relations + 2)

    def prepare(self, graph: HeteroData) -> None:
        super().prepare(graph)
        self.facts = Facts.among_all(graph, self.likes_are_facts)

    def entity_vectors(self, graph: HeteroData) -> Tensor:
        return self.table.detach()[entity_nodes(graph, self.sizes)]
