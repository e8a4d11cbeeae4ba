"""Someone who is not in the graph, as a profile."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from graphrec.errors import InputError
from graphrec.ops.csr import Csr
from graphrec.serving.catalogue import Catalogue
from graphrec.serving.profiles import Person, Profiles
from graphrec.serving.record import Training
from graphrec.serving.scorers import Scorer
from graphrec.tables.ids import id_array

_log = logging.getLogger(__name__)


def profile_of(
    items: Any,
    ratings: Any,
    weights: Any,
    friends: Any,
    scorer: Scorer,
    catalogue: Catalogue,
    training: Training,
) -> tuple[Profiles, Csr]:
    """The edges that the model can read, and all that the newcomer has seen."""
    if isinstance(items, Mapping) and ratings is None:
        items, ratings = None, items
    if isinstance(ratings, Mapping) or (isinstance(ratings, pd.Series) and items is None):
        rated, unrated = dict(ratings.items()), id_array([] if items is None else items)
        items, ratings = [*unrated, *rated], [None] * len(unrated) + [*rated.values()]
    item_ids = id_array([] if items is None else items)
    friend_ids = item_ids[:0] if friends is None else id_array(friends)
    item, friend = catalogue.items.find(item_ids), catalogue.users.find(friend_ids)
    is_known, is_friend = scorer.knows_items(item), scorer.knows_users(friend)
    if unknown := [*item_ids[~is_known], *friend_ids[~is_friend]]:
        _log.warning(
            "left out %d id(s) unknown to the model, such as '%s'", len(unknown), unknown[0]
        )

    rating = given = _numbers("ratings", ratings, len(item))
    weight = _weights(weights, item_ids)
    latest = {each: at for at, each in enumerate(item.tolist()) if is_known[at]}
    kept = distinct = np.array(sorted(latest.values()), int)
    if scorer.bounds is not None:
        kept = kept[rating[kept] != 0] if training.zero_is_unrated else kept
        rating = np.nan_to_num(rating, nan=scorer.bounds[1])  # an item with no rating is loved
    else:
        kept = kept[~(rating[kept] < training.like_threshold(rating))]
        kept = kept[(weight[kept] > 0) | ~np.isnan(rating[kept])]
        rating = np.ones_like(rating)
    if weights is not None or ratings is None:  # repeats add up, as they do in a graph
        number = np.unique(item, return_inverse=True)[1]
        weight = np.bincount(number, weight)[number].astype(np.float32)
    person = Person(-1, item[distinct], np.isin(distinct, kept), given[distinct], weight[distinct])
    trusted = Csr.of_row(np.unique(friend[is_friend]))
    profile = Profiles(Csr.of_row(item[kept]), rating[kept], trusted, person)
    return profile, Csr.of_row(np.array(sorted(latest), int))


def _weights(given: Any, items: np.ndarray) -> np.ndarray:
    if isinstance(given, Mapping):
        given = [given.get(each) for each in items.tolist()]
    weights = np.nan_to_num(_numbers("weights", given, len(items)), nan=1)
    if (weights < 0).any():
        raise InputError("weights must not be negative")
    return weights


def _numbers(name: str, given: Any, count: int) -> np.ndarray:
    """NaN where none is given."""
    try:
        values = np.full(count, np.nan) if given is None else np.array(given, float).reshape(-1)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be numbers, not {given!r}") from None
    if len(values) != count or (np.abs(values) > np.finfo(np.float32).max).any():
        raise InputError(f"{name} must be a finite number for each of the {count} item(s)")
    return values.astype(np.float32)
