"""All the runs of one ``fit``."""

import logging
import os
from dataclasses import dataclass
from typing import Any

import torch
from torch_geometric.data import HeteroData

from graphrec.data import Task
from graphrec.data.checksum import checksum
from graphrec.errors import Diverged, TooLarge
from graphrec.models import Blend, Model
from graphrec.models.registry import name_of
from graphrec.processes import process_count
from graphrec.training.blending import blend
from graphrec.training.checkpoint import Checkpoint
from graphrec.training.climbing import climb
from graphrec.training.epochs import Precision
from graphrec.training.loop import SMALLER, Run, Stopped, train
from graphrec.training.problem import Problem

_log = logging.getLogger(__name__)


@dataclass
class Session:
    task: Task
    min_rating: float | None
    seed: int
    device: torch.device
    precision: Precision
    folder: str | os.PathLike[str] | None  # of checkpoints
    may_leave_gpu: bool = False  # for a model that does not fit there
    best: Run | None = None  # so far, which is what Ctrl-C keeps

    def run(self, model: Model, graph: HeteroData, valid: HeteroData | None) -> Run:
        """Train ``model``, and choose on ``valid`` whatever it leaves open."""
        problem = Problem.of(model, self.task, self.min_rating, graph, valid, self.seed)
        if isinstance(model, Blend):
            return self._keep(blend(self._members(model, graph, valid), model.weights, problem))
        data = self.folder and checksum(graph, *([] if valid is None else [valid]))

        def run_with(chosen: dict[str, Any]) -> Run:
            return self._train(model.with_settings(**chosen), problem, data)

        return climb(model.choices(), run_with, walks=valid is not None)

    def _members(self, model: Blend, graph: HeteroData, valid: HeteroData | None) -> list[Run]:
        """Open weights leave out a member that fails. With no validation, the first serves."""
        runs: list[Run] = []
        for member in model.members:
            try:
                runs.append(self.run(member, graph, valid))
            except (Diverged, TooLarge) as error:
                if model.weights is not None or (member is model.members[-1] and not runs):
                    raise
                _log.warning("left out: %s", error)
            if runs and valid is None and model.weights is None:
                break
        return runs

    def _train(self, model: Model, problem: Problem, data: object) -> Run:
        try:
            return self._train_on(self.device, model, problem, data)
        except TooLarge as error:
            if not self.may_leave_gpu:
                raise
            _log.warning("on the GPU, %s; training it on the CPU", str(error).partition(";")[0])
        return self._train_on(torch.device("cpu"), model, problem, data)

    def _train_on(self, device: torch.device, model: Model, problem: Problem, data: object) -> Run:
        request = self.task, self.min_rating, self.seed, device.type, self.precision
        checkpoint = None
        if self.folder is not None:
            checkpoint = Checkpoint(
                self.folder, name_of(type(model)), model.settings, request, data
            )
        try:
            return self._keep(train(model, problem, self.seed, device, self.precision, checkpoint))
        except Stopped as interrupted:
            self._keep(interrupted.run)
            raise
        except torch.OutOfMemoryError:
            if process_count() > 1:  # the others wait for this one, so the whole job must end
                raise
        # Outside the handler, whose traceback holds every tensor of the run.
        raise TooLarge(f"training {model!r} ran out of memory; {SMALLER}")

    def _keep(self, run: Run) -> Run:
        if self.best is None or run.quality > self.best.quality:
            self.best = run
        return run
