"""The one loop over epochs."""

import math
from copy import copy
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any

import torch
from torch.utils._pytree import tree_map_only
from torch_geometric.data import HeteroData

from graphrec.data import RATES, Sizes
from graphrec.errors import Diverged
from graphrec.limits import require_memory
from graphrec.models import GradientModel, Model, Profiles, State
from graphrec.processes import agreed, process_number
from graphrec.progress import progress
from graphrec.serving import Scorer
from graphrec.serving.record import Choice
from graphrec.torch_state import mixed_seed, seeded
from graphrec.training.checkpoint import Checkpoint
from graphrec.training.epochs import Descent, Precision, Record, Sweeps
from graphrec.training.problem import Problem


@dataclass(frozen=True)
class Run:
    """A trained model. Its ``epochs`` are those that the kept weights had."""

    scorer: Scorer
    graph: HeteroData  # whose nodes are the model's
    history: list[Record]
    merit: float  # the validation figure, signed so that more is better; -inf without one
    choice: Choice | None = None


class Stopped(KeyboardInterrupt):
    """Ctrl-C, with the best that the run had reached."""

    def __init__(self, run: Run) -> None:
        self.run = run


@dataclass
class _Progress:
    history: list[Record] = field(default_factory=list)
    merit: float = -math.inf
    best_epoch: int = 0
    best_weights: State | None = None

    def is_over(self, model: Model) -> bool:
        waited = len(self.history) - self.best_epoch if self.best_epoch else 0
        return len(self.history) >= model.epochs or waited >= (model.patience or math.inf)


def train(
    template: Model,
    problem: Problem,
    seed: int,
    device: torch.device,
    precision: Precision = "float32",
    checkpoint: Checkpoint | None = None,
) -> Run:
    """Train a fresh copy of ``template``. With validation data, keep its best epoch."""
    model, graph, sizes = template.with_settings(), copy(problem.graph), Sizes.of(problem.graph)
    needed = model.bytes_needed(sizes, graph[RATES].num_edges)
    require_memory(needed, f"training {model!r}", "use a smaller model or less data", device)
    with torch.enable_grad():
        with seeded(device, seed):
            for transform in model.transforms():
                graph = transform(graph)
            model.allocate(sizes, problem.task)
            model, graph = model.to(device), graph.to(device)
            with torch.no_grad():
                model.prepare(graph)
        epoch: Sweeps | Descent = Sweeps(model, graph)
        if isinstance(model, GradientModel) and model.descends:
            epoch = Descent(model, graph, precision)
        state = _resumed(model, epoch, checkpoint)
        try:
            _run_epochs(epoch, problem, state, seed, device, checkpoint)
        except KeyboardInterrupt:
            if not (state.history or isinstance(epoch, Descent)):
                raise
            with seeded(device, seed, 0, 1):
                run = _finish(model, graph, replace(problem, validation=None), state)
            raise Stopped(run) from None
        del epoch  # and with it the optimizer's memory
        with seeded(device, seed, 0, 1):
            return _finish(model, graph, problem, state)


def _resumed(model: Model, epoch: Sweeps | Descent, checkpoint: Checkpoint | None) -> _Progress:
    if not (saved := checkpoint and checkpoint.load()):
        return _Progress()
    saved = tree_map_only(torch.Tensor, lambda tensor: tensor.to(model.device), saved)
    model.load_state_dict(saved["weights"])
    epoch.load_state_dict(saved["epoch"])
    return _Progress(**saved["progress"])


def _run_epochs(
    epoch: Sweeps | Descent,
    problem: Problem,
    state: _Progress,
    seed: int,
    device: torch.device,
    checkpoint: Checkpoint | None,
) -> None:
    model, validation = epoch.model, problem.validation
    own = process_number() if isinstance(epoch, Descent) else 0

    def whole() -> dict[str, Any]:
        return {"weights": model.state_dict(), "epoch": epoch.state_dict(), "progress": vars(state)}

    with progress(range(len(state.history) + 1, model.epochs + 1), type(model).__name__) as bar:
        for number in bar:
            if state.is_over(model):
                break
            # An epoch's draws depend on its number alone, so a resumed run repeats them.
            rng = torch.Generator(device).manual_seed(mixed_seed(seed, number, 1))
            with seeded(device, seed, number, 2 + own):
                model.train()
                began = perf_counter()
                record = {"epoch": number, **epoch(rng), "seconds": perf_counter() - began}
                if validation is not None and model.patience is not None:
                    record[validation.metric] = agreed(
                        validation(problem.scorer(model, epoch.graph))
                    )
            figure = record.get(validation.metric) if validation else None
            if validation and figure is not None and validation.merit(figure) > state.merit:
                state.best_weights = {name: w.clone() for name, w in model.state_dict().items()}
                state.merit, state.best_epoch = validation.merit(figure), number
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
    model.settle()
    scorer, merit = problem.scorer(model, graph), state.merit
    if not all(part.isfinite().all() for part in (*scorer.state.values(), *scorer.fallback)):
        raise Diverged(f"{model!r} diverged: its scores are not finite")
    if state.best_weights is None and (validation := problem.validation) is not None:
        state.history[-1][validation.metric] = figure = agreed(validation(scorer))
        merit = validation.merit(figure)
    scorer = replace(scorer, stand_in=model.stand_in(graph, scorer.state, Profiles.of(graph)))
    return Run(scorer, problem.graph, state.history, merit)
