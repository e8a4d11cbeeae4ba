"""The edges that a model learnt from, which its explanations point at."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data import IS, RELATES, Ids, Sizes, edges
from graphrec.data.timeline import Timeline
from graphrec.models import Profiles
from graphrec.models.knowledge.facts import ItemFacts


@dataclass(frozen=True)
class Evidence:
    """By the model's indices. It has trust and facts only if the model reads them."""

    profiles: Profiles
    facts: ItemFacts
    links: Tensor  # items above their own entities
    entities: Ids
    relations: Ids

    @classmethod
    def of(cls, graph: HeteroData, later: Timeline | None = None) -> "Evidence":
        entities = relations = np.zeros(0, np.int64)
        if "entity" in graph.node_types:
            entities, relations = graph["entity"].raw_id, np.arange(Sizes.of(graph).relations)
        if RELATES in graph.edge_types and "relation_names" in graph[RELATES]:
            relations = np.array(graph[RELATES].relation_names[: len(relations)], object)
        profiles, links = Profiles.of(graph, later), edges(graph, IS)
        return cls(profiles, ItemFacts.of(graph), links, Ids(entities), Ids(relations))

    def profile(self, user: int) -> Profiles:
        return self.profiles.select(torch.tensor([user]))
