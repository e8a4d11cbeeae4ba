from collections.abc import Sequence
from typing import Any

import torch
from pydantic import PositiveFloat
from torch import nn
from torch.nn.functional import pad
from torch_geometric.data import HeteroData

from graphrec.data import RATES, Sizes, Task
from graphrec.models.base import Model
from graphrec.models.objectives import State
from graphrec.models.settings import Embeddings
from graphrec.models.unread import Unread
from graphrec.nn import CosineDecoder, NodeEmbeddings, views
from graphrec.ops.bpr import bpr_steps
from graphrec.ops.simd import SIMD_WIDTH, padded
from graphrec.samplers import NegativeSampler


class BPRMF(Model, settings=Embeddings):
    r"""Matrix factorisation for Bayesian personalised ranking (Rendle et al., 2009).

    .. math:: -\sum \log \sigma(p_u^\top q_i - p_u^\top q_j)

    With the BPR objective on dot products it takes a compiled step for each like, on the CPU.
    Any other objective, a temperature or a popularity weight is descended in batches.

    Args:
        step_size: The size of those steps. With them, ``averaging`` is applied once an epoch.

    Shapes: a graph in; ``"user"`` and ``"item"`` out, each ``[seeds, factors + 1]``.
    """

    published = {"negatives": 1, "averaging": 0.0, "step_size": 0.05}

    objective = "bpr"
    temperature = None
    popularity_weight = 0.0
    regularization = 0.01
    negatives = 8
    step_size: PositiveFloat = 0.25
    averaging = 0.8
    learning_rate = 0.02
    max_steps = 64

    @property
    def descends(self) -> bool:
        is_plain = self.objective == "bpr" and not (self.temperature or self.popularity_weight)
        return not is_plain or self.negatives > SIMD_WIDTH

    @property
    def stops_early(self) -> bool:
        return True

    def search_space(self) -> dict[str, Sequence[Any]]:
        if self.descends:
            return super().search_space()
        return self.around("factors", "step_size", "regularization")

    def unread(self, task: Task | None) -> Unread:
        yield from super().unread(task)
        if self.descends:
            yield "step_size", "when it takes gradient steps in batches"
        yield "network_rate", "since it has no layers"

    def build(self, sizes: Sizes) -> None:
        self.inputs = NodeEmbeddings(sizes.users, sizes.items, self.factors, self.initial_scale)
        self.decoder = CosineDecoder(self.temperature, self.popularity_weight)

    def prepare(self, graph: HeteroData) -> None:
        if not self.descends:  # the weights being stepped, of which the embeddings are a mean
            latest = pad(self.inputs.table, (0, padded(self.factors) - self.factors))
            self.latest = nn.Buffer(latest.cpu(), persistent=False)
            self.draw_negatives = NegativeSampler(graph[RATES].edge_index, self.sizes[:2])

    def forward(self, graph: HeteroData) -> State:
        return self.decoder(graph, *views.seed_rows(graph, self.inputs(graph)))

    @torch.no_grad()
    def sweep(self, graph: HeteroData, rng: torch.Generator) -> None:
        likes, table = graph[RATES].edge_index.cpu(), self.inputs.table
        rows = torch.cat([likes.T, self.draw_negatives(likes[0], self.negatives)], 1)
        user, item = self.latest.split(self.sizes[:2])
        bpr_steps(
            user,
            item,
            rows.index_select(0, torch.randperm(len(rows))),
            self.step_size,
            self.regularization,
        )
        table.lerp_(self.latest[:, : self.factors].to(table.device), 1 - self.averaging)
