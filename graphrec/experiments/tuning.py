"""``tune``: Optuna over a model's own search space."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import pandas as pd
from torch_geometric.data import HeteroData

from graphrec.data import Task
from graphrec.data.likes import like_threshold
from graphrec.data.schema import checked
from graphrec.errors import Diverged, InputError, optional, require_count
from graphrec.models import Model
from graphrec.models.registry import find_model
from graphrec.progress import progress
from graphrec.training import fit
from graphrec.training.fitting import hold_out

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tuning:
    """The best settings as an untrained ``model``, and a row for each of the ``trials``."""

    model: Model
    trials: pd.DataFrame


def tune(
    model: Model | type[Model] | str,
    graph: HeteroData,
    *,
    valid: HeteroData | None = None,
    trials: int = 20,
    space: Mapping[str, Sequence[Any]] | None = None,
    task: Task | None = None,
    seed: int = 0,
    **options: Any,
) -> Tuning:
    """Search for the best validation RMSE or NDCG@10. Other ``options`` go to ``fit``.

    The first trial is the model as given, so the result is never worse on validation data. Ctrl-C
    ends the search and keeps the finished trials.

    Args:
        model: A model, its class or its name. Settings that differ from the class's stay fixed.
        valid: By default a tenth of ``graph``, as in ``fit``.
        trials: The most settings to try.
        space: The values to try for each setting, in place of ``model.search_space()``.

    Returns:
        A :class:`Tuning`, with the best settings as an untrained ``model`` and all ``trials``.
    """
    optuna = optional("optuna", "tune")
    require_count("trials", trials)
    base = find_model(model) if isinstance(model, str) else model
    base = base() if isinstance(base, type) else base
    if space is None and (space := base.search_space()):
        usual = (type(base)().settings, type(base).paper().settings)
        space = {
            name: values
            for name, values in space.items()
            if base.reads(name, task or base.tasks[0])
            and any(base.settings[name] == each[name] for each in usual)
        }
    if not space or not all(map(len, space.values())):
        raise InputError(f"{base!r} has no setting to tune; give space= with values for each")
    for name, values in space.items():
        for value in values:  # a bad one is refused before any training
            base.with_settings(**{name: value})
    graph, task = checked(graph), task or base.tasks[0]
    metric = "rmse" if task == "rating" else "ndcg@10"
    if valid is None:
        threshold = like_threshold(graph, options.get("min_rating"), asks=task == "ranking")
        parts = hold_out(graph, task, threshold, seed)
        if parts is None:
            raise InputError("there is too little data to hold any out; give valid=")
        graph, valid = parts

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=max(2, trials // 4))
    study = optuna.create_study(direction="minimize", sampler=sampler)
    optuna.logging.set_verbosity(verbosity)
    found: dict[str, tuple[float, Model]] = {}  # by repr, so that none runs twice

    def measure(candidate: Model) -> None:
        key = repr(candidate)
        try:
            fitted = fit(candidate, graph, valid=valid, task=task, seed=seed, **options)
        except Diverged:
            found[key] = float("inf"), candidate
            return
        figures = fitted.history[metric]
        found[key] = figures.min() if task == "rating" else -figures.max(), candidate

    try:
        measure(base)
        for _ in progress(range(min(trials - 1, prod(map(len, space.values())))), "tuning"):
            for _ in range(100):
                trial = study.ask()
                at = {name: trial.suggest_int(name, 0, len(space[name]) - 1) for name in space}
                candidate = base.with_settings(**{name: space[name][at[name]] for name in space})
                if is_new := repr(candidate) not in found:
                    measure(candidate)
                study.tell(trial, min(found[repr(candidate)][0], 1e30))
                if is_new:
                    break
    except KeyboardInterrupt:
        if not found:
            raise
        _log.warning("interrupted; keeping the %d finished trial(s)", len(found))
    ranked = sorted(found.values(), key=lambda each: each[0])
    rows = [
        {metric: abs(loss) if loss < 1e30 else None} | {name: each.settings[name] for name in space}
        for loss, each in ranked
    ]
    return Tuning(ranked[0][1], pd.DataFrame(rows))
