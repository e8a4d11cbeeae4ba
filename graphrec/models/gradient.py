"""Models that are trained by gradient descent on batches of interactions."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data import RATES
from graphrec.models.base import Model, Share

_SPARSE_BATCH = 16_384


class Batch(NamedTuple):
    """Some of the training graph's ``rates`` edges."""

    edges: Tensor  # their positions in the graph
    users: Tensor
    items: Tensor
    rating: Tensor | None


class GradientModel(Model):
    """A model with a :meth:`loss`. ``fit`` descends it and stops on validation data.

    Args:
        method: ``"adam"`` or ``"adagrad"``.
        learning_rate: The step size.
        network_rate: The share of that step which the weights of submodules take. A dense layer
            that all nodes share needs smaller steps than one node's embedding.
        batch_size: The interactions in one step.
        max_steps: The most steps in an epoch, beyond which batches grow. Where a step touches
            every node, this keeps an epoch linear in the data.
        weight_decay: The decay of every parameter: AdamW's, or with Adagrad an L2 penalty.
        averaging: The weights that are validated and kept are a running mean of those being
            descended, which carries this share over each step. That removes the steps' noise.
        wait: The epochs without a better validation figure after which training stops.
    """

    epochs: PositiveInt = 200
    method: Literal["adam", "adagrad"] = "adam"
    learning_rate: PositiveFloat = 0.01
    network_rate: PositiveFloat = 1.0
    batch_size: PositiveInt = 1024
    max_steps: PositiveInt | None = None
    weight_decay: NonNegativeFloat = 0.0
    averaging: Share = 0.0
    wait: PositiveInt = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        self.sparse = False  # whether a step reads, and so updates, few of the tables' rows
        self.processes = 1  # that share each step

    @property
    def descends(self) -> bool:
        return True

    @property
    def patience(self) -> int | None:
        return self.wait if self.descends else None

    def search_space(self) -> Mapping[str, Sequence[Any]]:
        return self.around("factors", "learning_rate")

    def optimizer(self) -> torch.optim.Optimizer:
        shared = [weight for child in self.children() for weight in child.parameters()]
        groups: list[dict] = [
            {"params": list(self.parameters(recurse=False)), "lr": self.learning_rate},
            {"params": shared, "lr": self.learning_rate * self.network_rate},
        ]
        if self.method == "adagrad":
            return torch.optim.Adagrad(groups, weight_decay=self.weight_decay)
        return torch.optim.AdamW(groups, weight_decay=self.weight_decay, fused=True)

    def batches(self, graph: HeteroData, rng: torch.Generator) -> Sequence[Tensor]:
        """The positions of the ``rates`` edges in each process's part of one epoch's batches."""
        order = torch.randperm(graph[RATES].num_edges, generator=rng, device=rng.device)
        steps = -(-len(order) // self.batch_size)
        most = max(self.max_steps or steps, len(order) // _SPARSE_BATCH * self.sparse)
        return order.tensor_split(min(min(steps, most) * self.processes, len(order)))

    def prior_loss(self, graph: HeteroData, weight: float) -> Tensor | float:
        """``weight`` times the squares of the model's own tables, against the summed loss.

        Unlike a penalty for each interaction, it shrinks most the nodes with the least evidence.
        """
        if not weight:
            return 0.0
        squares = sum(table.flatten() @ table.flatten() for table in self.parameters(recurse=False))
        return weight * squares / graph[RATES].num_edges

    def loss(self, graph: HeteroData, batch: Batch) -> Tensor:
        """The loss of a batch, as a mean over its interactions."""
        raise NotImplementedError
