"""One epoch: a sweep of a solved model, or steps down a gradient."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.data.storage import recursive_apply

from graphrec.data import RATES
from graphrec.distributed import add_up, copy_from_first
from graphrec.errors import Diverged
from graphrec.models import Model
from graphrec.processes import process_count, process_number
from graphrec.training.averaging import RunningMean
from graphrec.training.batches import Batches
from graphrec.training.optimizer import Optimizer

Record = dict[str, int | float]
Precision = Literal["float32", "bfloat16"]

_SAMPLED_STEPS_A_MEAN = 32  # updating the running mean touches every row


class SweepTrainer:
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
        """What a sweep hands on beside the weights: unsaved buffers, and a sampler's state."""
        saved, own = self.model.state_dict(), vars(self.model).items()
        buffers = {name: each for name, each in self.model.named_buffers() if name not in saved}
        return buffers | {name: x.state_dict() for name, x in own if hasattr(x, "state_dict")}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        device = self.graph[RATES].edge_index.device
        for name, value in recursive_apply(saved, lambda tensor: tensor.to(device)).items():
            held = getattr(self.model, name)
            (held.copy_ if isinstance(held, Tensor) else held.load_state_dict)(value)


class GradientTrainer:
    """Each process takes its part of every batch."""

    def __init__(self, model: Model, graph: HeteroData, precision: Precision) -> None:
        self.model, self.graph, self.precision = model, graph, precision
        self.batches, self.mean = (
            Batches(model, graph, process_count()),
            RunningMean(model, model.averaging),
        )
        self.optimizer = Optimizer(model, by_rows=self.batches.is_sampled)

    def __call__(self, rng: torch.Generator) -> Record:
        model, count = self.model, process_count()
        summed, seen = torch.zeros((), device=rng.device), 0
        every = _SAMPLED_STEPS_A_MEAN if self.batches.is_sampled else 1
        with self.mean.descending():
            parts = self.batches.parts(rng)
            for step, first in enumerate(range(0, len(parts), count), 1):
                batch = parts[first : first + count]
                size = sum(map(len, batch))
                own = batch[process_number() % len(batch)]
                share = len(own) / size * (process_number() < len(batch))
                summed += size * self.step(own, share)
                seen += size
                if step % every == 0:
                    self.mean.update(every)
            if step % every:
                self.mean.update(step % every)
        copy_from_first(model.buffers())  # such as the statistics of a batch norm
        if not add_up(summed).isfinite():
            raise Diverged(f"{model!r} diverged: its loss is not finite; lower learning_rate")
        return {"loss": float(summed) / seen}

    def state_dict(self) -> dict[str, Any]:
        mean = self.mean.steps, self.mean.others
        return {"optimizer": self.optimizer.optimizer.state_dict(), "mean": mean}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.optimizer.optimizer.load_state_dict(saved["optimizer"])
        self.mean.steps, others = saved["mean"]
        for held, value in zip(self.mean.others, others, strict=True):
            held.copy_(value)

    def step(self, edges: Tensor, share: float = 1.0) -> Tensor:
        step = self.batches.step(edges)
        with torch.autocast(edges.device.type, torch.bfloat16, self.precision == "bfloat16"):
            loss = share * self.model.loss(*step)
        with _repeatable():
            loss.backward()
            self.optimizer.step()
        return loss.detach()


@contextmanager
def _repeatable() -> Iterator[None]:
    """Torch's threads otherwise add the gradient of ``x[index]`` in any order."""
    if torch.are_deterministic_algorithms_enabled():
        yield
        return
    settings: Any = torch.utils.deterministic
    fills, settings.fill_uninitialized_memory = settings.fill_uninitialized_memory, False
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)
        settings.fill_uninitialized_memory = fills
