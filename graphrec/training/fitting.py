"""``fit``: checks the request, chooses what needs choosing on held-out data, and trains."""

import logging
import os
from dataclasses import replace
from typing import Any, Literal, get_args

import torch
from torch_geometric.data import HeteroData

from graphrec.data import RATES, RELATES, TRUSTS, Ids, Task, edges, split
from graphrec.data.events import merge_repeats, with_rows_as_times, with_ties_broken
from graphrec.data.likes import (
    describe_likes,
    like_threshold,
    select_likes,
    without_zeros,
    zero_is_unrated,
)
from graphrec.data.schema import SIDE_TABLES, checked
from graphrec.data.timeline import Timeline
from graphrec.distributed import join, own_device
from graphrec.errors import InputError, require_count
from graphrec.evaluation.request import require_match
from graphrec.models import Blend, Model
from graphrec.models.export import as_arrays
from graphrec.models.registry import find_model
from graphrec.ops.device import default_device, usable_device
from graphrec.processes import process_count
from graphrec.serving import Recommender
from graphrec.serving.record import Training
from graphrec.serving.scorers.blend import renumbered
from graphrec.tables.times import spelled
from graphrec.torch_state import usual_defaults
from graphrec.training.auto import Plan
from graphrec.training.epochs import Precision
from graphrec.training.loop import Run
from graphrec.training.packaging import catalogue_of, training_edges
from graphrec.training.session import Session

_log = logging.getLogger(__name__)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during :func:`fit`.

    Attributes:
        recommender: The best model so far, with ``training.interrupted`` set.
    """

    def __init__(self, recommender: Recommender) -> None:
        super().__init__()
        self.recommender = recommender


@usual_defaults()
def fit(
    model: Model | str,
    graph: HeteroData,
    *,
    valid: HeteroData | None = None,
    task: Task | None = None,
    min_rating: float | None = None,
    seed: int = 0,
    device: str | torch.device | None = None,
    epochs: int | Literal["set"] | None = None,
    precision: Precision = "float32",
    checkpoint: str | os.PathLike[str] | None = None,
) -> Recommender:
    """Train a copy of ``model`` on ``graph``. The trained one is ``recommender.model``.

    Ctrl-C raises :class:`Interrupted`, a ``KeyboardInterrupt`` that holds the best model so far.

    Args:
        model: A model, or its name. ``"auto"`` tries those that suit the graph, and takes the best
            or a blend of the best; see ``recommender.choice``.
        graph: The training data, from :func:`build_graph` or :func:`split`.
        valid: Held-out interactions on which to stop and to choose open settings. No weight is
            learnt from them, but they count as seen. Without them a model that needs such data
            gets a tenth of ``graph``, and is then trained again on every row.
        task: ``"rating"`` or ``"ranking"``. By default the model's own, and ranking if it has both.
        min_rating: For ranking, the least rating that is a like. Lower ones still count as seen.
            By default half the largest rating on a scale that ends at 10 or below, and otherwise
            anything above 0.
        seed: Fixes every random draw of the training.
        device: Where to train, such as ``"cpu"`` or ``"cuda:1"``. By default a GPU if there is one,
            and the CPU for a model that does not fit there.
        epochs: With ``valid``, the most epochs. Without it, exactly this many. ``"set"`` takes the
            model's own setting in that way. For ``"auto"``, and a blend that has anything to
            choose, it is always the most.
        precision: ``"bfloat16"`` takes a step's dense products in 16 bits. Weights keep 32.
        checkpoint: A folder in which to keep progress. The same call then resumes from it.

    Returns:
        A :class:`Recommender`, whose ``history`` has a row for each epoch.
    """
    require_count("seed", seed, least=0)
    if precision not in get_args(Precision):
        raise InputError(f"precision must be 'float32' or 'bfloat16', not {precision!r}")
    graph, valid, plan = checked(graph), None if valid is None else checked(valid), None
    if not graph[RATES].num_edges:
        raise InputError("the graph has no interactions")
    if isinstance(model, str) and model.lower() == "auto":
        plan = Plan.of(graph, task or "ranking", valid)
        model, task = plan.blend, task or "ranking"
    elif isinstance(model, str):
        model = find_model(model)()
    if not isinstance(model, Model):
        raise InputError(f"fit takes a model such as ARMF(), or its name, not {model!r}")
    task = task or model.tasks[0]
    if model.batch_by == "sequence" and "time" not in graph[RATES] and "position" in graph[RATES]:
        valid = None if valid is None else with_rows_as_times(valid, after=graph)
        graph = with_rows_as_times(graph)
    check_request(model, "auto" if plan else type(model).__name__, graph, task)
    if epochs not in (None, "set"):
        model = model.with_settings(epochs=epochs)
    if valid is not None:
        require_match(Ids(graph["user"].raw_id), valid, "validation")
        needs_time = model.needs_time or getattr(model, "hold_out", None) in ("time", "last")
        if needs_time and "time" in graph[RATES] and "time" not in valid[RATES]:
            raise InputError("the validation data needs times too, since it becomes the past")

    skips_zeros = task == "rating" and zero_is_unrated(graph, min_rating)
    seen = graph, valid
    if skips_zeros:
        graph, valid = without_zeros(graph), None if valid is None else without_zeros(valid)
    min_rating = like_threshold(graph, min_rating, asks=task == "ranking")
    _report(model, graph, task, min_rating, skips_zeros)
    place, interrupted = _place(device), False
    may_leave_gpu = device is None and place.type == "cuda" and process_count() == 1
    session = Session(task, min_rating, int(seed), place, precision, checkpoint, may_leave_gpu)
    try:
        if valid is None:
            run = _learn_every_row(session, model, graph, stops=epochs is None)
        else:
            run = session.run(model, graph, valid)
    except KeyboardInterrupt:
        if session.best is None:
            raise
        run, interrupted = session.best, True
    choice = plan.report(run.choice, run.scorer) if plan else run.choice
    training = Training(
        seed=seed,
        min_rating=min_rating,
        history=run.history,
        choice=choice,
        interrupted=interrupted,
        zero_is_unrated=skips_zeros,
    )
    recommender = _recommender(run, *seen, training)
    if interrupted:
        raise Interrupted(recommender)
    return recommender


def refit(recommender: Recommender, graph: HeteroData, **options: Any) -> Recommender:
    """A recommender's model, settings, task and seed on new data, with nothing chosen again.

    Args:
        recommender: The one whose model and settings are kept.
        graph: The new training data.
        **options: Other arguments of :func:`fit`.

    Returns:
        A new :class:`Recommender`. The old one is unchanged.
    """
    training = recommender.training
    same: dict[str, Any] = {"task": recommender.task, "seed": training.seed, "epochs": "set"}
    graph, learnt = checked(graph), recommender.edges
    had = {TRUSTS: learnt.profiles.friends.columns, RELATES: learnt.relation}
    for edge_type, table in SIDE_TABLES.items():
        if len(had[edge_type]) and not edges(graph, edge_type).numel():
            raise InputError(f"the model learnt from a {table} table, and the new graph has none")
    if "rating" in graph[RATES]:
        same["min_rating"] = training.min_rating
        if recommender.task == "rating" and training.min_rating and not training.zero_is_unrated:
            zero_is_unrated(graph, options.get("min_rating"))  # new data may put that in doubt
    fitted = fit(recommender.model, graph, **same | options)
    return replace(fitted, training=fitted.training.model_copy(update={"choice": training.choice}))


def _place(device: str | torch.device | None) -> torch.device:
    own = own_device("cuda" if device is None else device)
    place = default_device(own) if device is None else usable_device(own)
    join(place)
    if device is None and place.type == "cuda":
        _log.info("training on the GPU, %s", torch.cuda.get_device_name(place))
    return place


def _report(
    model: Model, graph: HeteroData, task: Task, min_rating: float | None, skips_zeros: bool
) -> None:
    """Say in one line what is learnt from."""
    rows = graph[RATES].num_edges
    if task == "rating":
        said = f"predicting ratings from {rows:,} rows" + ", without those rated 0" * skips_zeros
    elif not (likes := select_likes(graph, min_rating)[RATES].edge_index.shape[1]):
        raise InputError(
            f"no row is a like, which is {describe_likes(min_rating)}; is min_rating too high?"
        )
    else:
        said = f"ranking from {likes:,} likes in {rows:,} rows"
        if min_rating is not None or likes < rows:
            said += f"; a like is {describe_likes(min_rating)}"
    _log.info("%s", said)
    if model.needs_time and (timeline := Timeline.of(graph)).end <= timeline.time[-1]:
        _log.warning(
            "%d event(s) lie long after the rest, up to %s; recency is measured from %s",
            (timeline.time >= timeline.end).sum(),
            spelled(int(timeline.time[-1])),
            spelled(timeline.end - 1),
        )


def _learn_every_row(session: Session, model: Model, graph: HeteroData, stops: bool) -> Run:
    members = model.members if isinstance(model, Blend) else [model]
    is_open = isinstance(model, Blend) and model.weights is None and len(members) > 1
    is_open |= any(each.choices() or (stops and each.stops_early) for each in members)
    if not (is_open and (parts := hold_out(graph, session.task, session.min_rating, session.seed))):
        return session.run(model, graph, None)
    trial = session.run(model, *parts)
    chosen, choice = trial.scorer.model.module.with_settings(), trial.choice
    if not stops and not isinstance(model, Blend):
        chosen = chosen.with_settings(epochs=model.epochs)
    del trial, parts
    return replace(session.run(chosen, graph, None), choice=choice)


def _recommender(
    run: Run, graph: HeteroData, valid: HeteroData | None, training: Training
) -> Recommender:
    catalogue, later = catalogue_of(run.graph, graph, *([] if valid is None else [valid])), None
    if valid is not None and run.scorer.takes_later:
        likes = with_ties_broken(
            select_likes(merge_repeats(valid), training.min_rating), training.seed
        )
        if "time" not in graph[RATES]:
            likes = with_rows_as_times(likes, after=graph)
        own = (Ids(run.graph[kind].raw_id).find(likes[kind].raw_id) for kind in ("user", "item"))
        later = renumbered(as_arrays(Timeline.of(likes)._asdict()), *own)
    scorer = run.scorer if later is None else run.scorer.at(None, later)
    return Recommender(scorer, catalogue, training_edges(run.graph, later), training)


def check_request(model: Model, name: str, graph: HeteroData, task: Task) -> None:
    if task not in model.tasks:
        raise InputError(f"{name} does {' and '.join(model.tasks)}, not {task!r}")
    for each in model.members if isinstance(model, Blend) else [model]:
        each.require_read(task)
    if task == "rating" and "rating" not in graph[RATES]:
        raise InputError(
            f"{name} is to predict ratings, and the interactions have none; name the rating "
            "column with columns, or use a ranking model such as EASE"
        )
    if model.needs_time and "time" not in graph[RATES]:
        raise InputError(f"{name} needs a time column, and the interactions have none")
    for edge_type, table in SIDE_TABLES.items():
        is_there = edges(graph, edge_type).numel() > 0
        if edge_type in model.needs and not is_there:
            raise InputError(f"{name} needs a {table} table, and the graph has none")
        if is_there and edge_type not in model.needs + model.uses:
            _log.info("%s does not use the %s table", name, table)


def hold_out(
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
        if learnt.bincount(minlength=graph["user"].num_nodes)[judged].any():  # not only new users
            return parts
    return None
