"""From a batch's gradients to new weights."""

from functools import partial
from itertools import product
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from graphrec.distributed import add_up
from graphrec.models import Model
from graphrec.models.objectives import embedding_weights
from graphrec.ops import Adjacency
from graphrec.processes import process_count

_SETTINGS = ("lr", "weight_decay", "eps", "amsgrad", "maximize", "fused")


class Optimizer:
    """Adds up the processes' gradients and steps. With ``by_rows``, only the rows read move."""

    def __init__(self, model: Model, by_rows: bool) -> None:
        own, groups = set(embedding_weights(model)), []
        for is_own, decays in product([True, False], repeat=2):
            weights = [x for x in model.parameters() if (x in own, _decays(x)) == (is_own, decays)]
            rate = model.learning_rate * (1 if is_own else model.network_rate)
            groups.append(
                {"params": weights, "lr": rate, "weight_decay": model.weight_decay * decays}
            )
        adam = partial(torch.optim.AdamW, fused=True)
        method: Any = torch.optim.Adagrad if model.method == "adagrad" else adam
        self.optimizer = method(groups)
        self.by_rows = by_rows and model.method == "adam"
        self._room: dict[Tensor, Tensor] = {}  # for dense gradients, kept from step to step

    @torch.no_grad()
    def step(self) -> None:
        for group in self.optimizer.param_groups:
            for weight in (each for each in group["params"] if each.requires_grad):
                grad = weight.grad
                if grad is None and process_count() > 1:  # another process may have one
                    grad = torch.zeros_like(weight)
                if grad is not None and grad.is_sparse and self.by_rows:
                    self._step_rows(group, weight, add_up(grad))
                    grad = None
                elif grad is not None and grad.is_sparse:
                    if weight not in self._room:
                        self._room[weight] = torch.empty_like(weight)
                    grad = self._room[weight].zero_().add_(grad)
                weight.grad = None if grad is None else add_up(grad.contiguous())
        self.optimizer.step()
        self.optimizer.zero_grad()

    def _step_rows(self, group: dict, weight: Tensor, grad: Tensor) -> None:
        """Adam on the rows that have a gradient. The others keep their weights and moments."""
        index, values = grad._indices()[0], grad._values()
        is_read = torch.zeros(len(weight), dtype=torch.bool, device=index.device)
        rows = is_read.index_fill_(0, index, True).nonzero().flatten()
        ends = torch.arange(len(index), device=index.device), (is_read.cumsum(0) - 1)[index]
        summed = Adjacency.of_indices(*ends, (len(index), len(rows))).rows.times(values)
        state = self.optimizer.state[weight]
        if not state:
            state["step"] = weight.new_zeros(())
            state["exp_avg"], state["exp_avg_sq"] = (torch.zeros_like(weight) for _ in range(2))
        tables = weight, state["exp_avg"], state["exp_avg_sq"]
        own, mean, square = parts = [table.index_select(0, rows) for table in tables]
        adamw(
            [own],
            [summed],
            [mean],
            [square],
            [],
            [state["step"]],
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            **{name: group[name] for name in _SETTINGS},
        )
        for table, part in zip(tables, parts, strict=True):
            table.index_copy_(0, rows, part)


def _decays(weight: Tensor) -> bool:
    """Not a gain, an offset or the one row of an output layer, which only set the scores' scale."""
    return weight.dim() > 1 and len(weight) > 1
