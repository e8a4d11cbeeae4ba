"""Models that are trained by gradient descent on batches of interactions."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data import RATES
from graphrec.models.base import Model


class Batch(NamedTuple):
    """Some of the training graph's ``rates`` edges."""

    edges: Tensor  # their positions in the graph
    users: Tensor
    items: Tensor
    rating: Tensor | None


class GradientModel(Model):
    """A model with a :meth:`loss`. ``fit`` descends it and stops on validation data.

    Args:
        learning_rate: Adam's step size.
        batch_size: The interactions in one step.
        max_steps: The most steps in an epoch, beyond which batches grow. Where a step touches
            every node, this keeps an epoch linear in the data.
        weight_decay: AdamW's decay of every parameter.
        wait: The epochs without a better validation figure after which training stops.
    """

    epochs: PositiveInt = 200
    learning_rate: PositiveFloat = 0.01
    batch_size: PositiveInt = 1024
    max_steps: PositiveInt | None = None
    weight_decay: NonNegativeFloat = 0.0
    wait: PositiveInt = 5

    @property
    def descends(self) -> bool:
        return True

    @property
    def patience(self) -> int | None:
        return self.wait if self.descends else None

    def optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(
            self.parameters(), self.learning_rate, weight_decay=self.weight_decay, fused=True
        )

    def batches(self, graph: HeteroData, rng: torch.Generator) -> Sequence[Tensor]:
        """The positions of the ``rates`` edges in each of one epoch's batches."""
        order = torch.randperm(graph[RATES].num_edges, generator=rng, device=rng.device)
        steps = -(-len(order) // self.batch_size)
        return order.tensor_split(min(steps, self.max_steps or steps))

    def loss(self, graph: HeteroData, batch: Batch) -> Tensor:
        """The loss of a batch, as a mean over its interactions."""
        raise NotImplementedError
