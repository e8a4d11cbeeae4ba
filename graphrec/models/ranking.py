"""Models that learn to score a user's likes above sampled items."""

from functools import cached_property
from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data import RATES
from graphrec.models.gradient import Batch, GradientModel
from graphrec.nn import bpr_loss, hinge_loss, logistic_loss, softmax_loss
from graphrec.samplers import NegativeSampler

Objective = Literal["bpr", "logistic", "softmax", "hinge"]

_LOSSES = {"hinge": hinge_loss, "bpr": bpr_loss, "logistic": logistic_loss, "softmax": softmax_loss}


class RankingModel(GradientModel):
    """Supplies :meth:`loss` to any model that can encode and score pairs.

    Args:
        objective: ``"bpr"``, ``"logistic"``, ``"softmax"`` or ``"hinge"``.
        negatives: How many other items each like is set against. They are drawn anew each time,
            and are never among the user's training likes.
    """

    objective: Objective = "bpr"
    negatives: PositiveInt = 1

    def prepare(self, graph: HeteroData) -> None:
        self.positives = graph[RATES].edge_index

    @cached_property
    def draw_negatives(self) -> NegativeSampler:
        return NegativeSampler(self.positives, (self.sizes.users, self.sizes.items))

    def loss(self, graph: HeteroData, batch: Batch) -> Tensor:
        contenders = self.contenders(batch)
        scores = self.score_pairs(self.encode(graph), batch.users[:, None], contenders.clamp(min=0))
        return self.contest_loss(scores, contenders)

    def contenders(self, batch: Batch) -> Tensor:
        """``[batch, 1 + negatives]`` items, the liked one first; -1 where no other is left."""
        negatives = self.draw_negatives(batch.users, self.negatives)
        return torch.cat([batch.items[:, None], negatives], 1)

    def contest_loss(self, scores: Tensor, contenders: Tensor) -> Tensor:
        """The objective, given the scores of the :meth:`contenders`."""
        scores = scores.masked_fill(contenders < 0, -torch.inf)
        return _LOSSES[self.objective](scores[:, 0], scores[:, 1:])
