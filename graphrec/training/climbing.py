"""Choosing open settings with few trials."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import pandas as pd
from torch_geometric.data import HeteroData

from graphrec.distributed import agreed
from graphrec.models import Model
from graphrec.training.problem import Validation


class _Judged(Protocol):
    @property
    def quality(self) -> float: ...


def climb[T: _Judged](
    choices: Mapping[str, Sequence[Any]], attempt: Callable[[dict[str, Any]], T], walks: bool = True
) -> T:
    """The best attempt. Each setting walks from its middle value for as long as that helps."""
    place = {name: len(values) // 2 for name, values in choices.items()}

    def attempt_at(at: dict[str, int]) -> T:
        return attempt({name: choices[name][at[name]] for name in at})

    best = attempt_at(place)
    for name, values in choices.items() if walks else ():
        for step in 1, -1:
            began = place[name]
            while 0 <= place[name] + step < len(values):
                other = attempt_at(place | {name: place[name] + step})
                if other.quality <= best.quality:
                    break
                best, place[name] = other, place[name] + step
            if place[name] != began:
                break
    return best


class _Attempt(NamedTuple):
    settings: dict[str, Any]
    ndcg: pd.Series  # of each user
    quality: float


def choose_late(model: Model, graph: HeteroData, validation: Validation) -> float:
    """Set a ranking model's ``late_choices``, and give its validation figure with them.

    A value must beat the middle one by more than a paired standard error, or few users' luck would
    decide.
    """
    attempts: list[_Attempt] = []

    def attempt(chosen: dict[str, Any]) -> _Attempt:
        vars(model).update(chosen)
        ndcg = validation.protocol(model.export(graph)).per_user[validation.metric]
        doubt = (ndcg - attempts[0].ndcg).std(ddof=0) / len(ndcg) ** 0.5 if attempts else 0
        attempts.append(_Attempt(chosen, ndcg, agreed(float(ndcg.mean() - doubt))))
        return attempts[-1]

    best = climb(model.late_choices(), attempt)
    vars(model).update(best.settings)
    return agreed(float(best.ndcg.mean()))
