"""The one loop over epochs."""

import math
from copy import copy
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any

import numpy as np
import torch
from torch_geometric.data import HeteroData

from graphrec.data import RATES, Sizes
from graphrec.distributed import agreed, refused_together
from graphrec.errors import Diverged
from graphrec.limits import require_memory
from graphrec.models import Model, State
from graphrec.processes import process_number
from graphrec.progress import progress
from graphrec.serving import Scorer
from graphrec.serving.record import Choice
from graphrec.torch_state import mixed_seed, seeded
from graphrec.training.checkpoint import Checkpoint
from graphrec.training.climbing import choose_late
from graphrec.training.epochs import GradientTrainer, Precision, Record, SweepTrainer
from graphrec.training.memory import bytes_needed
from graphrec.training.packaging import with_fold_in
from graphrec.training.problem import Problem

SMALLER = "use a smaller model or less data"

type Trainer = GradientTrainer | SweepTrainer


@dataclass(frozen=True)
class Run:
    """A trained model. Its ``epochs`` are those that the kept weights had."""

    scorer: Scorer
    graph: HeteroData  # whose nodes are the model's
    history: list[Record]
    quality: float  # the validation figure, signed so that more is better; -inf without one
    choice: Choice | None = None


class Stopped(KeyboardInterrupt):
    """Ctrl-C, with the best that the run had reached."""

    def __init__(self, run: Run) -> None:
        self.run = run


@dataclass
class _Progress:
    history: list[Record] = field(default_factory=list)
    quality: float = -math.inf
    best_epoch: int = 0
    best_weights: State | None = None

    def is_over(self, model: Model) -> bool:
        waited = len(self.history) - self.best_epoch if self.best_epoch else 0
        return len(self.history) >= model.epochs or (model.stops_early and waited >= model.patience)


def train(
    template: Model,
    problem: Problem,
    seed: int,
    device: torch.device,
    precision: Precision = "float32",
    checkpoint: Checkpoint | None = None,
) -> Run:
    """Train a fresh copy of ``template``. With validation data, keep its best epoch."""
    model, graph = template.with_settings(), copy(problem.graph)
    needed = bytes_needed(model, problem.task, Sizes.of(graph), graph[RATES].num_edges)
    with refused_together():
        require_memory(needed, f"training {model!r}", SMALLER, device)
    with torch.enable_grad():
        with seeded(device, seed):
            model.setup(graph := graph.to(device), problem.task)
        trainer = (
            GradientTrainer(model, graph, precision)
            if model.descends
            else SweepTrainer(model, graph)
        )
        state = _Progress()
        if saved := checkpoint and checkpoint.load():
            model.load_state_dict(saved["weights"])
            trainer.load_state_dict(saved["trainer"])
            state = _Progress(**saved["progress"])
        try:
            _run_epochs(trainer, problem, state, seed, device, checkpoint)
        except KeyboardInterrupt:
            if not (state.history or model.descends):
                raise
            with seeded(device, seed, 0, 1):
                run = _finish(model, graph, replace(problem, validation=None), state)
            raise Stopped(run) from None
        del trainer  # and with it the optimizer's memory
        with seeded(device, seed, 0, 1):
            return _finish(model, graph, problem, state)


def _run_epochs(
    trainer: Trainer,
    problem: Problem,
    state: _Progress,
    seed: int,
    device: torch.device,
    checkpoint: Checkpoint | None,
) -> None:
    model, validation = trainer.model, problem.validation
    own = process_number() if model.descends else 0

    def whole() -> dict[str, Any]:
        return {
            "weights": model.state_dict(),
            "trainer": trainer.state_dict(),
            "progress": vars(state),
        }

    with progress(range(len(state.history) + 1, model.epochs + 1), type(model).__name__) as bar:
        for number in bar:
            if state.is_over(model):
                break
            # An epoch's draws depend on its number alone, so a resumed run repeats them.
            rng = torch.Generator(device).manual_seed(mixed_seed(seed, number, 1))
            with seeded(device, seed, number, 2 + own):
                model.train()
                began = perf_counter()
                record = {"epoch": number, **trainer(rng), "seconds": perf_counter() - began}
                if validation is not None and model.stops_early:
                    record[validation.metric] = agreed(validation(model.export(trainer.graph)))
            figure = record.get(validation.metric) if validation else None
            if validation and figure is not None and validation.quality(figure) > state.quality:
                state.best_weights = {name: w.clone() for name, w in model.state_dict().items()}
                state.quality, state.best_epoch = validation.quality(figure), number
            state.history.append(record)
            if checkpoint:
                checkpoint.save(whole, is_last=state.is_over(model))
            shown = {name: record[name] for name in record if name not in ("epoch", "seconds")}
            bar.set_postfix(shown, refresh=False)


@torch.no_grad()
def _finish(model: Model, graph: HeteroData, problem: Problem, state: _Progress) -> Run:
    if state.best_weights is not None:
        model.load_state_dict(state.best_weights)
        model.epochs = state.best_epoch
    model.zero_grad()
    quality = state.quality
    if state.best_weights is not None and problem.validation and model.late_choices():
        quality = choose_late(model, graph, problem.validation)
    scorer = model.export(graph)
    scorer = replace(scorer, state=dict(scorer.state))  # off a GPU, which the next run may need
    if not all(np.isfinite(part).all() for part in (*scorer.state.values(), *scorer.fallback)):
        raise Diverged(f"{model!r} diverged: its scores are not finite")
    if state.best_weights is None and (validation := problem.validation) is not None:
        state.history[-1][validation.metric] = figure = agreed(validation(scorer))
        quality = validation.quality(figure)
    return Run(with_fold_in(scorer, problem.graph), problem.graph, state.history, quality)
