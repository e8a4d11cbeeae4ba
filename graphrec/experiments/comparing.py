"""``compare``: several models under one protocol."""

import platform
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from itertools import product
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData

from graphrec import data
from graphrec.data import RATES, Ids, Sizes, Task
from graphrec.data.checksum import checksum
from graphrec.data.schema import checked
from graphrec.errors import InputError, require_count
from graphrec.evaluation import Evaluation, evaluate
from graphrec.evaluation.metrics import PER_USER
from graphrec.evaluation.rating import WARM_FROM
from graphrec.evaluation.request import parse_metrics, require_match
from graphrec.experiments.comparison import Comparison
from graphrec.models import Model
from graphrec.models.registry import find_model
from graphrec.ops import Rows
from graphrec.progress import progress
from graphrec.tables import Source
from graphrec.training import fit
from graphrec.training.fitting import check_request
from graphrec.version import __version__

Parts = tuple[HeteroData, HeteroData | None, HeteroData]  # training, validation, test

_LIBRARIES = ("torch", "torch-geometric", "numpy", "numba", "pandas")


def compare(
    models: Mapping[str, Model | str] | Sequence[Model | str],
    graph: HeteroData,
    *,
    valid: HeteroData | None = None,
    test: HeteroData | None = None,
    seeds: int | Sequence[int] = 1,
    folds: int | None = None,
    task: Task | None = None,
    metrics: str | Sequence[str] | None = None,
    k: int | Sequence[int] = 10,
    candidates: Source | None = None,
    **options: Any,
) -> Comparison:
    """Fit and test each model on the same data. Other ``options`` go to ``fit``.

    Args:
        models: Models or their names, in a list or by label.
        graph: The data to split, or the training part of it.
        valid: Held-out interactions on which models stop and choose, as in ``fit``.
        test: With it, ``graph`` is the training part of a published split. Without it the newest
            fifth of ``graph`` is tested where there are times, and otherwise five random folds.
        seeds: How many, or which. Each model is fitted once for each seed and fold.
        folds: This many random folds, even where there are times.
        task: By default ranking, unless some model only predicts ratings.
        metrics: As in ``evaluate``. The first decides which model is best. By default RMSE and MAE,
            or NDCG and recall.

    Returns:
        A :class:`Comparison`, which prints as a table with intervals and paired tests.
    """
    named, graph = _labelled(models), checked(graph)
    given = [model for model in named.values() if isinstance(model, Model)]
    task = task or ("ranking" if all("ranking" in model.tasks for model in given) else "rating")
    for label, model in named.items():
        if isinstance(model, Model):
            check_request(model, label, graph, task)
    metrics = metrics or (["ndcg", "recall"] if task == "ranking" else ["rmse", "mae"])
    errors, cuts = parse_metrics(metrics, k)
    if errors and task == "ranking":
        raise InputError(f"{errors[0]} needs task='rating'")
    if not isinstance(seeds, Iterable):
        require_count("seeds", seeds)
        seeds = range(seeds)
    seeds = list(seeds)
    require_count("the number of seeds", len(seeds))
    described, parts = _parts(graph, valid, test, folds)

    runs, users, settings, counts = [], [], {}, list[dict]()
    cells = list(product(enumerate(parts), seeds, named))
    for (fold, (train, held_out, tested)), seed, label in progress(cells, "comparing"):
        began = perf_counter()
        recommender = fit(named[label], train, valid=held_out, task=task, seed=seed, **options)
        fitted = perf_counter()
        result = evaluate(recommender, tested, metrics=metrics, k=k, candidates=candidates)
        key = {"model": label, "fold": fold, "seed": seed}
        seconds = {"fit_seconds": fitted - began, "test_seconds": perf_counter() - fitted}
        runs.append(key | result | seconds | {"fitted": repr(recommender.model)})
        users.append(_by_user(result, train, tested).assign(**key))
        model = named[label]
        settings[label] = model if isinstance(model, str) else _spelled_out(model)
        counts += [result.counts] * (len(counts) == fold)

    used = [part for part in (graph, valid, test) if part is not None]
    record = {
        "data": {"sha256": checksum(*map(checked, used)), **Sizes.of(graph)._asdict()},
        "split": {"by": described, "training_rows": [p[0][RATES].num_edges for p in parts]},
        "tested": counts,
        "task": task,
        "min_rating": recommender.training.min_rating,
        "seeds": seeds,
        "options": options | {"candidates": candidates is not None},
        "metrics": {
            f"{name}@{cut}": PER_USER[name].__doc__ for name, cut in cuts if name in PER_USER
        },
        "models": settings,
        "versions": {"graphrec": __version__, "python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
        "threads": torch.get_num_threads(),
    }
    return Comparison(pd.DataFrame(runs), pd.concat(users, ignore_index=True), record)


def _labelled(models: Mapping[str, Model | str] | Sequence[Model | str]) -> dict[str, Model | str]:
    if not isinstance(models, Mapping):
        listed = [models] if isinstance(models, str | Model) else models
        models = {each if isinstance(each, str) else repr(each): each for each in listed}
    if not models or not all(isinstance(each, str | Model) for each in models.values()):
        raise InputError("compare takes one or more models, such as ARMF(), or their names")
    return {
        label: find_model(each)() if isinstance(each, str) and each.lower() != "auto" else each
        for label, each in models.items()
    }


def _spelled_out(model: Model) -> dict[str, Any]:
    return {"class": type(model).__name__, **model.settings}


def _parts(
    graph: HeteroData, valid: HeteroData | None, test: HeteroData | None, folds: int | None
) -> tuple[str, list[Parts]]:
    if test is not None and folds is not None:
        raise InputError("give test or folds, not both")
    if test is not None:
        require_match(Ids(graph["user"].raw_id), checked(test), "test")
        return "given", [(graph, valid, checked(test))]
    if valid is not None:
        raise InputError("valid goes with test, as the parts of a published split")
    if folds is None and "time" in graph[RATES] and len(graph[RATES].time.unique()) > 1:
        train, newest = data.split(graph, sizes=(0.8, 0.2))
        return f"time, at {int(newest[RATES].time.min())}", [(train, None, newest)]
    pairs = data.folds(graph, 5 if folds is None else folds)
    return f"{len(pairs)} random folds, seed 0", [(train, None, own) for train, own in pairs]


def _by_user(result: Evaluation, train: HeteroData, test: HeteroData) -> pd.DataFrame:
    """Each user's figures, test rows, and whether they were warm in training."""
    raw = result.per_user.index.to_numpy()

    def rows(part: HeteroData) -> np.ndarray:
        user, item = part[RATES].edge_index
        pairs = Rows.from_pairs(user, item, part["user"].num_nodes + 1)
        return pairs.lengths.numpy()[Ids(part["user"].raw_id).find(raw)]

    return result.per_user.reset_index().assign(rows=rows(test), warm=rows(train) >= WARM_FROM)
