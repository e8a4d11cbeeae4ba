"""One epoch: a sweep of a solved model, or steps down a gradient."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data import RATES
from graphrec.errors import Diverged
from graphrec.models import Batch, GradientModel, Model
from graphrec.processes import add_up, copy_from_first, process_count, process_number
from graphrec.training.averaging import RunningMean
from graphrec.training.updates import Updates

Record = dict[str, int | float]
Precision = Literal["float32", "bfloat16"]

_SPARSE_STEPS_A_MEAN = 32  # updating the running mean touches every row


class Sweeps:
    """Every process does all of a sweep."""

    def __init__(self, model: Model, graph: HeteroData) -> None:
        self.model, self.graph = model, graph

    @torch.no_grad()
    def __call__(self, rng: torch.Generator) -> Record:
        self.model.sweep(self.graph, rng)
        if rng.device.type == "cuda":  # so that the epoch's seconds are its own
            torch.cuda.synchronize(rng.device)
        return {}

    def state_dict(self) -> dict[str, Any]:
        return {"carried": [getattr(*each) for each in self.model.carried()]}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for (holder, name), value in zip(self.model.carried(), saved["carried"], strict=True):
            setattr(holder, name, value)


class Descent:
    """Each process takes its part of every batch."""

    def __init__(self, model: GradientModel, graph: HeteroData, precision: Precision) -> None:
        self.model, self.graph, self.precision = model, graph, precision
        self.updates, self.mean = Updates(model), RunningMean(model, model.averaging)
        model.processes = process_count()

    def __call__(self, rng: torch.Generator) -> Record:
        model, count = self.model, process_count()
        summed, seen = torch.zeros((), device=rng.device), 0
        with self.mean.descending():
            parts = model.batches(self.graph, rng)
            for step, first in enumerate(range(0, len(parts), count), 1):
                batch = parts[first : first + count]
                size = sum(map(len, batch))
                own = batch[process_number() % len(batch)]
                share = len(own) / size * (process_number() < len(batch))
                summed += size * self._step(own, share)
                seen += size
                if not model.sparse or step % _SPARSE_STEPS_A_MEAN == 0:
                    self.mean.update(_SPARSE_STEPS_A_MEAN if model.sparse else 1)
            if model.sparse:
                self.mean.update(step % _SPARSE_STEPS_A_MEAN)
        copy_from_first(model.buffers())  # such as the statistics of a batch norm
        if not add_up(summed).isfinite():
            raise Diverged(f"{model!r} diverged: its loss is not finite; lower learning_rate")
        return {"loss": float(summed) / seen}

    def state_dict(self) -> dict[str, Any]:
        mean = self.mean.steps, self.mean.others
        return {"optimizer": self.updates.optimizer.state_dict(), "mean": mean}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.updates.optimizer.load_state_dict(saved["optimizer"])
        self.mean.steps, self.mean.others = saved["mean"]

    def _step(self, edges: Tensor, share: float) -> Tensor:
        events = self.graph[RATES]
        rating = events.rating[edges] if "rating" in events else None
        batch = Batch(edges, events.edge_index[0][edges], events.edge_index[1][edges], rating)
        with torch.autocast(edges.device.type, torch.bfloat16, self.precision == "bfloat16"):
            loss = share * self.model.loss(self.graph, batch)
        with _repeatable(edges.device):
            loss.backward()
        self.updates.step()
        return loss.detach()


@contextmanager
def _repeatable(device: torch.device) -> Iterator[None]:
    """On the CPU, torch's threads otherwise add the gradient of ``x[index]`` in any order."""
    if device.type != "cpu" or torch.are_deterministic_algorithms_enabled():
        yield
        return
    settings: Any = torch.utils.deterministic
    fills, settings.fill_uninitialized_memory = settings.fill_uninitialized_memory, False
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)
        settings.fill_uninitialized_memory = fills
