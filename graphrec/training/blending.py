"""Joining trained models, and choosing on validation data which of them to join."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from graphrec.data import RATES, Ids, Sizes, edges
from graphrec.data.schema import SIDE_TABLES
from graphrec.evaluation.ranking import RankingProtocol
from graphrec.evaluation.rating import RatingProtocol
from graphrec.ops import Rows
from graphrec.processes import agreed
from graphrec.serving import Scorer
from graphrec.serving.blended import BlendedScorer, Member
from graphrec.serving.record import Choice, Trial, Verdict
from graphrec.training.loop import Run
from graphrec.training.problem import Problem

_MOST_MEMBERS = 3
_SHARES = (0.2, 0.35, 0.5)  # that a new member may take
_LEAST_Z = 1.0  # a gain of fewer standard errors tends to vanish on other data
_DEPTH = 30  # of each member's list, from which a blend's top 10 all but always come

# From the members' weights to each validation user's merit, and to the figure over all of them.
Judge = Callable[[Tensor], tuple[Tensor, float]]


def blend(runs: Sequence[Run], weights: Sequence[float] | None, problem: Problem) -> Run:
    """One run of several, whose nodes are all in the problem's graph."""
    members, sizes = [_member(run, problem) for run in runs], Sizes.of(problem.graph)
    merit, choice, shares = -math.inf, None, torch.tensor(weights or [1.0] * len(runs))
    if (validation := problem.validation) is not None:
        judge = _judge([BlendedScorer.of([each], [1], sizes) for each in members], problem)
        alone = [judge(each) for each in torch.eye(len(runs))]
        if weights is None:
            shares = agreed(_choose(judge, [merits for merits, _ in alone]))
        trials = [
            Trial(model=repr(run.scorer.model), figure=figure, weight=float(share))
            for run, (_, figure), share in zip(runs, alone, shares / shares.sum(), strict=True)
        ]
        figure = judge(shares / shares.sum())[1]
        verdicts = _verdicts(runs, alone, problem)
        merit = validation.merit(figure)
        choice = Choice(metric=validation.metric, figure=figure, trials=trials, verdicts=verdicts)
    kept = shares.nonzero().flatten().tolist()
    if len(kept) == 1:
        return replace(runs[kept[0]], merit=merit, choice=choice)
    chosen = weights or [round(float(shares[at]), 3) for at in kept]
    scorer = BlendedScorer.of([members[at] for at in kept], chosen, sizes)
    history = [{"member": n, **row} for n, at in enumerate(kept) for row in runs[at].history]
    return Run(scorer, problem.graph, history, merit, choice)


def _member(run: Run, problem: Problem) -> Member:
    """A ranking's unit is the usual lead of a user's top ten over their fortieth item."""
    users, items = (
        Ids(run.graph[kind].raw_id).find(problem.graph[kind].raw_id) for kind in ("user", "item")
    )
    if problem.task == "rating":
        return Member(run.scorer, 1.0, users, items)
    user, item = run.graph[RATES].edge_index
    sample = user.unique()
    sample = sample[:: len(sample) // 256 + 1].contiguous()
    asked = torch.isin(user, sample)
    seen = Rows.from_pairs(torch.searchsorted(sample, user[asked]), item[asked], len(sample))
    best = run.scorer.top(sample, 40, seen)[0]
    best = best.where(best.isfinite(), torch.nan)
    lead = best[:, :10].nanmean(1) - best.nan_to_num(torch.inf).amin(1)
    return Member(run.scorer, 1 / float(lead[lead > 0].median().nan_to_num(1.0)), users, items)


def _judge(scorers: Sequence[Scorer], problem: Problem) -> Judge:
    assert problem.validation is not None
    protocol = problem.validation.protocol
    if isinstance(protocol, RankingProtocol):
        return _ranking_judge(scorers, protocol)
    assert isinstance(protocol, RatingProtocol)
    scores = torch.stack(
        [each.pairs(protocol.users, protocol.items, clip=False) for each in scorers]
    )
    user = protocol.test[RATES].edge_index[0].unique(return_inverse=True)[1]

    def judge(weights: Tensor) -> tuple[Tensor, float]:
        errors = (scorers[0].clipped(weights @ scores) - protocol.test[RATES].rating).square()
        return -user.bincount(errors.double()), float(errors.double().mean().sqrt())

    return judge


def _ranking_judge(scorers: Sequence[Scorer], protocol: RankingProtocol) -> Judge:
    users = protocol.users
    lists = torch.cat([each.top(users, _DEPTH, protocol.seen)[1] for each in scorers], 1)
    pool = Rows.from_pairs((lists >= 0).nonzero()[:, 0], lists[lists >= 0], len(users))
    row, place = pool.owners(), pool.places()
    scores = torch.stack([each.pairs(users[row], pool.columns) for each in scorers])
    items = torch.full((len(users), lists.shape[1]), -1).index_put_((row, place), pool.columns)
    is_relevant = protocol.relevant.holds(row, pool.columns)

    def judge(weights: Tensor) -> tuple[Tensor, float]:
        mixed = weights @ scores
        mixed = mixed.nextafter(mixed.where(~is_relevant, -torch.inf))  # a relevant item loses ties
        table = torch.full(items.shape, -torch.inf).index_put_((row, place), mixed)
        best = items.gather(1, table.topk(min(protocol.k, table.shape[1])).indices)
        merits = torch.tensor(protocol.judge(best, scorers[0]).per_user.iloc[:, 0].to_numpy())
        return merits, float(merits.mean())

    return judge


def _choose(judge: Judge, alone: list[Tensor]) -> Tensor:
    """Start from the best model, and add another for as long as that clearly wins."""
    each_alone = torch.eye(len(alone))
    best = max(range(len(alone)), key=lambda at: float(alone[at].mean()))
    weights, merits = each_alone[best], alone[best]
    for _ in range(min(_MOST_MEMBERS, len(alone)) - 1):
        options = [
            weights.lerp(other, share) for other in each_alone[weights == 0] for share in _SHARES
        ]
        option, found = max(((x, judge(x)[0]) for x in options), key=lambda x: float(x[1].mean()))
        if _z(found - merits) <= _LEAST_Z:
            break
        weights, merits = option, found
    return weights


def _z(gains: Tensor) -> float:
    """The mean of paired differences, in standard errors."""
    if len(gains) < 2 or not (spread := float(gains.std())):
        return 0.0
    return float(gains.mean()) / spread * len(gains) ** 0.5


def _verdicts(
    runs: Sequence[Run], alone: list[tuple[Tensor, float]], problem: Problem
) -> dict[str, Verdict]:
    """The best model that reads each kind of side information, against the best that reads none."""
    readers: dict[str, list[tuple[Tensor, float]]] = {}
    for run, judged in zip(runs, alone, strict=True):
        reads = {name: edges(run.graph, kind).numel() for kind, name in SIDE_TABLES.items()}
        names = [name for name in reads if reads[name]] + ["time"] * run.scorer.model.needs_time
        for name in names or [""]:
            readers.setdefault(name, []).append(judged)
    best = {name: max(found, key=lambda x: float(x[0].mean())) for name, found in readers.items()}
    if "" not in best:
        return {}
    (rival, without), sign = best.pop(""), 1 if problem.task == "ranking" else -1
    return {
        name: Verdict(gain=sign * (figure / without - 1) if without else 0, z=_z(merits - rival))
        for name, (merits, figure) in best.items()
    }
