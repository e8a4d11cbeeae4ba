"""Joining trained models, and choosing on validation data which of them to join."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphrec.data import RATES, Ids, Sizes, edges
from graphrec.data.schema import SIDE_TABLES
from graphrec.distributed import agreed
from graphrec.evaluation.ranking import RankingProtocol
from graphrec.evaluation.rating import RatingProtocol
from graphrec.models import Blend
from graphrec.models.export import trained_model
from graphrec.nn import views
from graphrec.ops.csr import Csr
from graphrec.serving.record import Choice, Trial, Verdict
from graphrec.serving.scorers import BlendScorer, Member, Scorer
from graphrec.training.loop import Run
from graphrec.training.problem import Problem

_MOST_MEMBERS = 3
_SHARES = (0.2, 0.35, 0.5)  # that a new member may take
_LEAST_Z = 1.0  # a gain of fewer standard errors tends to vanish on other data
_DEPTH = 30  # of each member's list, from which a blend's top 10 all but always come


class Result(NamedTuple):
    per_user: np.ndarray  # on validation data, signed so that more is better
    figure: float


type Evaluator = Callable[[np.ndarray], Result]  # of the members' weights


def blend(runs: Sequence[Run], weights: Sequence[float] | None, problem: Problem) -> Run:
    """One run of several, whose nodes are all in the problem's graph."""
    members = [_member(run, problem) for run in runs]
    quality, choice, shares = -math.inf, None, np.array(weights or [1.0] * len(runs))
    if (validation := problem.validation) is not None:
        scorers = [BlendScorer.of(each.scorer.model, [each]) for each in members]
        evaluate = (_rating if problem.task == "rating" else _ranking)(scorers, validation.protocol)
        alone = list(map(evaluate, np.eye(len(runs))))
        shares = agreed(_choose(evaluate, alone)) if weights is None else shares / shares.sum()
        trials = [
            Trial(model=str(run.scorer.model), figure=own.figure, weight=share)
            for run, own, share in zip(runs, alone, shares, strict=True)
        ]
        figure, verdicts = evaluate(shares).figure, _verdicts(runs, alone, problem)
        quality = validation.quality(figure)
        choice = Choice(metric=validation.metric, figure=figure, trials=trials, verdicts=verdicts)
    if len(kept := np.flatnonzero(shares).tolist()) == 1:
        return replace(runs[kept[0]], quality=quality, choice=choice)
    weights = weights or shares[kept].round(3).tolist()
    model = Blend(members=[runs[at].scorer.model.module for at in kept], weights=weights)
    model.sizes, model.task = Sizes.of(problem.graph), problem.task
    members = [
        members[at]._replace(scale=members[at].scale * weight / sum(weights))
        for at, weight in zip(kept, weights, strict=True)
    ]
    history = [{"member": n, **row} for n, at in enumerate(kept) for row in runs[at].history]
    scorer = BlendScorer.of(trained_model(model, members[0].scorer.model.device), members)
    return Run(scorer, problem.graph, history, quality, choice)


def _member(run: Run, problem: Problem) -> Member:
    """A ranking's unit is the usual lead of a user's top ten over their fortieth item."""
    users, items = (
        Ids(run.graph[kind].raw_id).find(problem.graph[kind].raw_id) for kind in ("user", "item")
    )
    if problem.task == "rating":
        return Member(run.scorer, 1.0, users, items)
    likes = Csr.of(views.likes(run.graph)[1].rows)
    sample = np.flatnonzero(likes.lengths)
    sample = sample[:: len(sample) // 256 + 1]
    best = np.ma.masked_invalid(run.scorer.top(sample, 40, likes.select(sample))[0])
    lead = (best[:, :10].mean(1) - best.min(1)).filled(0)
    return Member(
        run.scorer, 1 / float(np.median(lead[lead > 0])) if lead.max() > 0 else 1.0, users, items
    )


def _rating(scorers: Sequence[Scorer], protocol: RatingProtocol) -> Evaluator:
    scores = np.stack([each.pairs(protocol.users, protocol.items, clip=False) for each in scorers])
    user = np.unique(protocol.test[RATES].edge_index[0].numpy(), return_inverse=True)[1]

    def evaluate(weights: np.ndarray) -> Result:
        errors = np.square(
            scorers[0].clipped(weights @ scores) - protocol.test[RATES].rating.numpy()
        )
        return Result(-np.bincount(user, errors), float(errors.mean() ** 0.5))

    return evaluate


def _ranking(scorers: Sequence[Scorer], protocol: RankingProtocol) -> Evaluator:
    users = protocol.users
    lists = np.hstack([each.top(users, _DEPTH, protocol.seen)[1] for each in scorers])
    pool = Csr.from_pairs(np.nonzero(lists >= 0)[0], lists[lists >= 0], len(users))
    places, items = (pool.owners(), pool.places()), np.full(lists.shape, -1)
    scores = np.stack([each.pairs(users[places[0]], pool.columns) for each in scorers])
    items[places], is_relevant = pool.columns, protocol.relevant.holds(places[0], pool.columns)

    def evaluate(weights: np.ndarray) -> Result:
        mixed, table = (
            weights.astype(np.float32) @ scores,
            np.full(items.shape, -np.inf, np.float32),
        )
        table[places] = np.where(is_relevant, np.nextafter(mixed, -np.inf), mixed)  # it loses ties
        best = np.take_along_axis(items, np.argsort(-table)[:, : protocol.k], 1)
        per_user = protocol.measure(best, scorers[0]).per_user.iloc[:, 0].to_numpy()
        return Result(per_user, float(per_user.mean()))

    return evaluate


def _mean(result: Result) -> float:
    return result.per_user.mean()


def _choose(evaluate: Evaluator, alone: list[Result]) -> np.ndarray:
    """Start from the best model, and add another for as long as that clearly wins."""
    each_alone = np.eye(len(alone))
    weights, best = max(zip(each_alone, alone, strict=True), key=lambda x: _mean(x[1]))
    for _ in range(min(_MOST_MEMBERS, len(alone)) - 1):
        options = [
            weights + x * (other - weights) for other in each_alone[weights == 0] for x in _SHARES
        ]
        option, found = max(((x, evaluate(x)) for x in options), key=lambda x: _mean(x[1]))
        if _z(found, best) <= _LEAST_Z:
            break
        weights, best = option, found
    return weights


def _z(one: Result, other: Result) -> float:
    """The mean of their paired differences, in standard errors."""
    gains = one.per_user - other.per_user
    spread = gains.std(ddof=1) if len(gains) > 1 else 0
    return float(gains.mean() / spread * len(gains) ** 0.5) if spread else 0.0


def _verdicts(runs: Sequence[Run], alone: list[Result], problem: Problem) -> dict[str, Verdict]:
    """The best model that reads each kind of side information, against the best that reads none."""
    readers: dict[str, list[Result]] = {}
    for run, result in zip(runs, alone, strict=True):
        names = [name for kind, name in SIDE_TABLES.items() if edges(run.graph, kind).numel()]
        for name in names + ["time"] * (run.scorer.event_times() is not None) or [""]:
            readers.setdefault(name, []).append(result)
    best = {name: max(found, key=_mean) for name, found in readers.items()}
    # PathRanker has measured it within one model, which is the fairer comparison.
    if worth := next(filter(None, (run.scorer.worth() for run in runs)), None):
        return worth.verdicts()
    if "" not in best:
        return {}
    without, sign = best.pop(""), 1 if problem.task == "ranking" else -1
    return {
        name: Verdict(
            gain=without.figure and sign * (x.figure / without.figure - 1), z=_z(x, without)
        )
        for name, x in best.items()
    }
