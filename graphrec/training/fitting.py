"""``fit``: checks the request, chooses what needs choosing on held-out data, and trains."""

import logging
import math
from collections.abc import Callable

import torch
from torch_geometric.data import HeteroData

from graphrec.data import RATES, RELATES, TRUSTS, Task, edges, split
from graphrec.data.events import like_threshold, merge_repeats, select_likes
from graphrec.data.schema import checked
from graphrec.data.timeline import Timeline
from graphrec.errors import InputError, require_count
from graphrec.evaluation.request import require_match
from graphrec.models import Model
from graphrec.models.registry import find_model
from graphrec.ops.device import usable_device
from graphrec.serving import Catalogue, Recommender, Scorer
from graphrec.serving.model_file import Training
from graphrec.training.loop import Run, train
from graphrec.training.problem import Problem

_log = logging.getLogger(__name__)

_SIDE_TABLES = {TRUSTS: "trust", RELATES: "knowledge"}


def fit(
    model: Model | str,
    graph: HeteroData,
    *,
    valid: HeteroData | None = None,
    task: Task | None = None,
    min_rating: float | None = None,
    seed: int = 0,
    device: str | torch.device = "cpu",
    epochs: int | None = None,
) -> Recommender:
    """Train a copy of ``model`` on ``graph``. The trained one is ``recommender.model``.

    Args:
        model: A model, or its name.
        valid: Held-out interactions on which to stop and to choose open settings. No weight is
            learnt from them, but they count as seen. Without them a model that needs such data
            gets a tenth of ``graph``, and is then trained again on every row.
        task: ``"rating"`` or ``"ranking"``. By default the model's own, and ranking if it has both.
        min_rating: For ranking, the least rating that is a like. Lower ones still count as seen.
        epochs: With ``valid``, the most epochs. Without it, exactly this many.
    """
    if isinstance(model, str):
        model = find_model(model)()
    if not isinstance(model, Model):
        raise InputError(f"fit takes a model such as ARMF(), or its name, not {model!r}")
    require_count("seed", seed, least=0)
    graph, place = checked(graph), usable_device(device)
    task = task or model.tasks[0]
    _check_request(model, graph, task)
    min_rating = like_threshold(graph, min_rating)
    if epochs is not None:
        model = model.with_settings(epochs=epochs)

    template = model

    def runner(part: HeteroData, held_out: HeteroData | None) -> Callable[[Model], Run]:
        problem = Problem.pose(template, task, min_rating, part, held_out)
        return lambda candidate: train(candidate, problem, int(seed) % 2**62, place)

    if valid is not None:
        valid = checked(valid)
        require_match(Catalogue.of(graph, graph), valid, "validation")
        if model.needs_time and "time" not in valid[RATES]:
            raise InputError("the validation data needs times too, since it becomes the past")
        run = _best_run(model, runner(graph, valid))
    else:
        stops = model.patience is not None and epochs is None
        if (stops or model.choices()) and (parts := _hold_out(graph, task, min_rating, seed)):
            trial = _best_run(model, runner(*parts))
            chosen = trial.scorer.model.settings | ({"epochs": trial.epochs} if stops else {})
            model = model.with_settings(**chosen)
            del trial
        run = _best_run(model, runner(graph, None))
    seen = [graph] if valid is None else [graph, valid]
    training = Training(seed=seed, min_rating=min_rating, history=run.history)
    scorer, catalogue = run.scorer, Catalogue.of(run.graph, *seen)
    if valid is not None and model.needs_time:
        likes = select_likes(merge_repeats(valid), min_rating)
        scorer = scorer.advanced(_as_past(likes, catalogue, scorer))
    return Recommender(scorer, catalogue, training)


def _as_past(graph: HeteroData, catalogue: Catalogue, scorer: Scorer) -> Timeline:
    """Another graph's events on the model's own items, by the model's indices."""
    events = Timeline.of(graph)
    user = catalogue.users.find(graph["user"].raw_id)[events.user]
    item = catalogue.items.find(graph["item"].raw_id)[events.item]
    events = events._replace(user=user.where(scorer.knows_users(user), -1), item=item)
    return events.select(scorer.knows_items(item))


def _check_request(model: Model, graph: HeteroData, task: Task) -> None:
    name = type(model).__name__
    if task not in model.tasks:
        raise InputError(f"{name} does {' and '.join(model.tasks)}, not {task!r}")
    if not graph[RATES].num_edges:
        raise InputError("the graph has no interactions")
    if task == "rating" and "rating" not in graph[RATES]:
        raise InputError(
            f"{name} is to predict ratings, and the interactions have none; name the rating "
            "column with columns, or use a ranking model such as EASE"
        )
    if model.needs_time and "time" not in graph[RATES]:
        raise InputError(f"{name} needs a time column, and the interactions have none")
    for edge_type, table in _SIDE_TABLES.items():
        is_there = edges(graph, edge_type).numel() > 0
        if edge_type in model.needs and not is_there:
            raise InputError(f"{name} needs a {table} table, and the graph has none")
        if is_there and edge_type not in model.needs + model.uses:
            _log.info("%s does not use the %s table", name, table)


def _hold_out(
    graph: HeteroData, task: Task, min_rating: float | None, seed: int
) -> tuple[HeteroData, ...] | None:
    """Nine tenths and one, by the usual rule of ``split``; ``None`` if there is too little data."""
    for by in None, "random":
        try:
            parts = split(graph, by=by, sizes=(0.9, 0.1), seed=seed)
        except InputError:  # for instance one timestamp for all
            continue
        learnt, judged = (
            (select_likes(part, min_rating) if task == "ranking" else part)[RATES].edge_index[0]
            for part in parts
        )
        if torch.isin(judged.unique(), learnt.unique()).any():  # not only new users
            return parts
    return None


def _best_run(model: Model, run: Callable[[Model], Run]) -> Run:
    """Choose each open setting by walking from its middle value for as long as that helps."""
    choices = model.choices()
    place = {name: len(values) // 2 for name, values in choices.items()}

    def run_at(at: dict[str, int]) -> Run:
        return run(model.with_settings(**{name: choices[name][at[name]] for name in at}))

    best = run_at(place)
    for name, values in choices.items() if best.merit > -math.inf else ():
        for step in 1, -1:
            began = place[name]
            while 0 <= place[name] + step < len(values):
                other = run_at(place | {name: place[name] + step})
                if other.merit <= best.merit:
                    break
                best, place[name] = other, place[name] + step
            if place[name] != began:
                break
    return best
