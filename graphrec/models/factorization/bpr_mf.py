from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch.nn.functional import pad
from torch_geometric.data import HeteroData

from graphrec.data import RATES
from graphrec.models.base import Share
from graphrec.models.embedding import EmbeddingModel
from graphrec.models.ranking import Objective
from graphrec.ops.bpr import bpr_steps
from graphrec.ops.lanes import LANES, padded


class BPRMF(EmbeddingModel):
    """Matrix factorisation for Bayesian personalised ranking (Rendle et al., 2009).

    With the BPR objective on dot products it takes a compiled step for each like, on the CPU.
    Any other objective, a temperature or a popularity weight is descended in batches.

    Args:
        step_size: The size of those steps. With them, ``averaging`` is applied once an epoch.
    """

    published: ClassVar = {"negatives": 1, "averaging": 0.0, "step_size": 0.05}

    objective: Objective = "bpr"
    temperature: PositiveFloat | None = None
    popularity_weight: NonNegativeFloat = 0.0
    regularization: NonNegativeFloat = 0.01
    negatives: PositiveInt = 8
    step_size: PositiveFloat = 0.25
    averaging: Share = 0.8
    learning_rate: PositiveFloat = 0.02
    max_steps: PositiveInt | None = 64

    @property
    def descends(self) -> bool:
        is_plain = self.objective == "bpr" and not (self.temperature or self.popularity_weight)
        return not is_plain or self.negatives > LANES

    @property
    def patience(self) -> int:
        return self.wait

    def search_space(self) -> Mapping[str, Sequence[Any]]:
        if self.descends:
            return super().search_space()
        return self.around("factors", "step_size", "regularization")

    def prepare(self, graph: HeteroData) -> None:
        super().prepare(graph)
        if not self.descends:
            self.latest = pad(self.table.cpu(), (0, padded(self.factors) - self.factors))

    def carried(self) -> list[tuple[object, str]]:
        return [(self, "latest")]

    def sweep(self, graph: HeteroData, rng: torch.Generator) -> None:
        likes = graph[RATES].edge_index.cpu()
        contests = torch.cat([likes.T, self.draw_negatives(likes[0], self.negatives)], 1)
        contests = contests.index_select(0, torch.randperm(len(contests)))
        self.latest = self.latest.cpu()  # a checkpoint puts it on the model's device
        user, item = self.latest.split([self.sizes.users, self.sizes.items])
        bpr_steps(user, item, contests, self.step_size, self.regularization)
        self.table.lerp_(self.latest[:, : self.factors].to(self.device), 1 - self.averaging)
