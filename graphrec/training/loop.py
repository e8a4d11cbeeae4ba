"""The one loop over epochs."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data import RATES, Sizes
from graphrec.errors import InputError
from graphrec.models import Batch, GradientModel, Model
from graphrec.progress import progress
from graphrec.serving import Scorer
from graphrec.training.averaging import RunningMean
from graphrec.training.problem import Problem

Record = dict[str, int | float]


@dataclass(frozen=True)
class Run:
    scorer: Scorer
    graph: HeteroData  # whose nodes are the model's
    history: list[Record]
    epochs: int  # how many the kept weights had
    merit: float  # their validation figure, signed so that more is better; -inf without one


def train(template: Model, problem: Problem, seed: int, device: torch.device) -> Run:
    """Train a fresh copy of ``template``. With validation data, keep its best epoch."""
    # Models draw from torch's global generator, whose state the caller gets back untouched.
    with torch.random.fork_rng([device] if device.type == "cuda" else []), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.default_generators[device.index or 0].manual_seed(seed)
        model, graph = template.with_settings(), copy(problem.graph)
        for transform in model.transforms():
            graph = transform(graph)
        model.allocate(Sizes.of(graph), problem.task)
        model, graph = model.to(device), graph.to(device)
        with torch.no_grad():
            model.prepare(graph)
        return _run_epochs(model, graph, problem, _epoch(model, graph, seed, device))


def _run_epochs(
    model: Model, graph: HeteroData, problem: Problem, epoch: Callable[[], Record]
) -> Run:
    validation, history = problem.validation, list[Record]()
    best_merit, best_epoch, best_weights = -math.inf, 0, None
    with progress(range(1, model.epochs + 1), type(model).__name__) as bar:
        for number in bar:
            model.train()
            began = perf_counter()
            record = {"epoch": number, **epoch(), "seconds": perf_counter() - began}
            if validation is not None and model.patience is not None:
                record[validation.metric] = figure = validation(problem.scorer(model, graph))
                if validation.merit(figure) > best_merit:
                    best_merit, best_epoch = validation.merit(figure), number
                    best_weights = {name: w.clone() for name, w in model.state_dict().items()}
            history.append(record)
            bar.set_postfix(
                {name: record[name] for name in record if name not in ("epoch", "seconds")},
                refresh=False,
            )
            if best_weights is not None and number - best_epoch >= (model.patience or 0):
                break
    if best_weights is not None:
        model.load_state_dict(best_weights)
    model.zero_grad()
    scorer = problem.scorer(model, graph)
    if not all(part.isfinite().all() for part in (*scorer.state.values(), *scorer.fallback)):
        raise InputError(f"{model!r} diverged: its scores are not finite")
    if best_weights is None and validation is not None:
        history[-1][validation.metric] = figure = validation(scorer)
        best_merit = validation.merit(figure)
    return Run(scorer, problem.graph, history, best_epoch or model.epochs, best_merit)


def _epoch(
    model: Model, graph: HeteroData, seed: int, device: torch.device
) -> Callable[[], Record]:
    """A function that runs one epoch and reports on it."""
    rng = torch.Generator(device).manual_seed(seed + 1)

    @torch.no_grad()
    def sweep() -> Record:
        model.sweep(graph, rng)
        if device.type == "cuda":  # so that the epoch's seconds are its own
            torch.cuda.synchronize(device)
        return {}

    if not (isinstance(model, GradientModel) and model.descends):
        return sweep
    optimizer, mean, events = model.optimizer(), RunningMean(model, model.averaging), graph[RATES]
    (users, items), rating = events.edge_index, events.get("rating")

    dense: dict[Tensor, Tensor] = {}

    def descend() -> Record:
        summed = torch.zeros((), device=device)
        mean.swap()
        for edges in model.batches(graph, rng):
            batch = Batch(
                edges, users[edges], items[edges], None if rating is None else rating[edges]
            )
            optimizer.zero_grad()
            loss = model.loss(graph, batch)
            with _repeatable(device):
                loss.backward()
            _densify(model, dense)
            optimizer.step()
            mean.update()
            summed += loss.detach() * len(edges)
        mean.swap()
        if not summed.isfinite():
            raise InputError(f"{model!r} diverged: its loss is not finite; lower learning_rate")
        return {"loss": float(summed) / len(users)}

    return descend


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


def _densify(model: Model, room: dict[Tensor, Tensor]) -> None:
    """Move each sparse gradient into memory that is kept from step to step."""
    for weight in model.parameters():
        if weight.grad is not None and weight.grad.is_sparse:
            if weight not in room:
                room[weight] = torch.empty_like(weight)
            weight.grad = room[weight].zero_().add_(weight.grad)
