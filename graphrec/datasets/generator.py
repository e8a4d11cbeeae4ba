"""Generated data in which tastes, friends, drift and a knowledge graph all carry signal."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from torch_geometric.data import HeteroData

from graphrec.data import build_graph
from graphrec.errors import InputError, require_count

_YEAR = 365 * 86_400
_START = np.datetime64("2024-01-01T00:00:00")


@dataclass(frozen=True)
class Tables:
    """The tables that :func:`graphrec.build_graph` takes."""

    interactions: pd.DataFrame
    trust: pd.DataFrame
    knowledge: pd.DataFrame
    links: pd.DataFrame

    def graph(self, **replacements: Any) -> HeteroData:
        """The graph of these tables, with any of them replaced, or left out with ``None``."""
        return build_graph(**{**vars(self), **replacements})


def generate(
    users: int = 1000,
    items: int = 600,
    events: int = 40_000,
    *,
    groups: int = 8,
    focus: float = 0.7,
    friends: int = 6,
    homophily: float = 0.9,
    drift: float = 0.2,
    noise: float = 0.4,
    seed: int = 0,
) -> Tables:
    """Generate a year of ratings from 1 to 5, with a trust network and a knowledge graph.

    Each user belongs to a circle and each item to a genre. A circle has a favourite genre and
    an opinion of every genre; a rating is that opinion plus the user's and the item's own
    leanings. Activity and popularity have heavy tails. Time and memory are linear in the sizes.

    Args:
        events: The number of ratings. A few repeat a pair.
        groups: The number of circles, and of genres.
        focus: The share of a user's ratings that go to their favourite genre.
        friends: How many others a user trusts.
        homophily: The share of those who are in the user's own circle.
        drift: The share of users whose favourite genre changes during the year.
        noise: The standard deviation of a rating's noise, before rounding.

    Returns:
        The :class:`Tables`, whose ``graph()`` is ready for ``fit``.
    """
    for name, value in ("groups", groups), ("events", events), ("friends", friends):
        require_count(name, value)
    require_count("users", users, least=groups)
    require_count("items", items, least=groups)
    if not all(0 <= share <= 1 for share in (focus, homophily, drift)):
        raise InputError("focus, homophily and drift are shares, from 0 to 1")
    rng = np.random.default_rng(seed)
    circle, genre = (rng.permutation(count) % groups for count in (users, items))

    activity = rng.lognormal(0, 0.9, users)
    user = rng.choice(users, events, p=activity / activity.sum())
    moment = np.sort(rng.random(events))
    turning_point = np.where(rng.random(users) < drift, rng.uniform(0.2, 0.8, users), np.inf)
    later_favourite = rng.integers(groups, size=users)
    favourite = np.where(moment > turning_point[user], later_favourite[user], circle[user])
    popularity = (rng.permutation(items) + 10.0) ** -0.8
    item = _pick(rng, genre, _mostly(rng, favourite, focus, groups), popularity)

    opinion = rng.choice([-1.0, 0.0, 1.0], (groups, groups), p=[0.45, 0.2, 0.35])
    np.fill_diagonal(opinion, 1.0)
    user_leaning, item_leaning = rng.normal(0, 0.25, (users, 3)), rng.normal(0, 0.25, (items, 3))
    rating = 3 + opinion[circle[user], genre[item]] + rng.normal(0, noise, events)
    rating += user_leaning[user, 0] + item_leaning[item, 0]
    rating += 2 * (user_leaning[user, 1:] * item_leaning[item, 1:]).sum(1)

    truster = np.arange(users).repeat(friends)
    trustee = _pick(rng, circle, _mostly(rng, circle[truster], homophily, groups), activity**0.5)
    ties = np.unique(np.stack([truster, trustee], 1)[truster != trustee], axis=0)

    user_id, item_id = _names("user", users), _names("item", items)
    interactions = {
        "user": user_id[user],
        "item": item_id[item],
        "rating": rating.round().clip(1, 5),
        "time": _START + (moment * _YEAR).astype("timedelta64[s]"),
    }
    return Tables(
        pd.DataFrame(interactions),
        pd.DataFrame({"truster": user_id[ties[:, 0]], "trustee": user_id[ties[:, 1]]}),
        _knowledge(rng, genre, groups),
        pd.DataFrame({"item": item_id, "entity": _names("work", items)}),
    )


def _names(prefix: str, count: int) -> np.ndarray:
    return np.array([f"{prefix}{number}" for number in range(count)], object)


def _mostly(rng: np.random.Generator, group: np.ndarray, share: float, groups: int) -> np.ndarray:
    return np.where(rng.random(len(group)) < share, group, rng.integers(groups, size=len(group)))


def _pick(
    rng: np.random.Generator, group: np.ndarray, wanted: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """A member of each wanted group, in proportion to ``weight``."""
    members = group.argsort(kind="stable")
    reached = (weight / np.bincount(group, weight)[group])[members].cumsum()
    return members[reached.searchsorted(wanted + rng.random(len(wanted))).clip(max=len(group) - 1)]


def _knowledge(rng: np.random.Generator, genre: np.ndarray, groups: int) -> pd.DataFrame:
    """A work has its genre and a maker, who mostly keeps to one genre and belongs to a studio."""
    makers = max(groups, len(genre) // 6)
    specialty = np.arange(makers) % groups
    maker = _pick(rng, specialty, _mostly(rng, genre, 0.9, groups), np.ones(makers))
    work_id, maker_id = _names("work", len(genre)), _names("maker", makers)
    triples = [
        (work_id, "genre", _names("genre", groups)[genre]),
        (work_id, "made_by", maker_id[maker]),
        (maker_id, "works_at", _names("studio", groups)[_mostly(rng, specialty, 0.7, groups)]),
    ]
    fields = ("head", "relation", "tail")
    parts = [pd.DataFrame(dict(zip(fields, triple, strict=True))) for triple in triples]
    return pd.concat(parts, ignore_index=True)
