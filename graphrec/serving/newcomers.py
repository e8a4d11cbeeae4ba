"""Someone who is not in the graph, as a profile."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from graphrec.data.ids import id_array
from graphrec.errors import InputError
from graphrec.models import Profiles
from graphrec.ops import Rows
from graphrec.serving.catalogue import Catalogue
from graphrec.serving.scorer import Scorer

_log = logging.getLogger(__name__)


def profile_of(
    items: Any,
    ratings: Any,
    friends: Any,
    scorer: Scorer,
    catalogue: Catalogue,
    min_rating: float | None,
) -> tuple[Profiles, Rows]:
    """The edges that the model can read, and all that the newcomer has seen."""
    if isinstance(items, Mapping) and ratings is None:
        items, ratings = None, items
    if isinstance(ratings, Mapping) or (isinstance(ratings, pd.Series) and items is None):
        rated, unrated = dict(ratings.items()), id_array([] if items is None else items)
        items, ratings = [*unrated, *rated], [None] * len(unrated) + [*rated.values()]
    item_ids, friend_ids = (id_array([] if each is None else each) for each in (items, friends))
    item, friend = catalogue.items.find(item_ids), catalogue.users.find(friend_ids)
    rating = _ratings(ratings, len(item))
    is_known, is_friend = scorer.knows_items(item), scorer.knows_users(friend)
    if len(unknown := [*item_ids[~is_known.numpy()], *friend_ids[~is_friend.numpy()]]):
        _log.warning(
            "left out %d id(s) unknown to the model, such as '%s'", len(unknown), unknown[0]
        )

    keep = is_known & torch.from_numpy(~pd.Index(item.numpy()).duplicated(keep="last"))
    if scorer.bounds is not None:
        rating = rating.nan_to_num(scorer.bounds[1])  # an item named without a rating is loved
    else:
        keep &= ~(rating < min_rating) if min_rating is not None else True
        rating = torch.ones(len(item))
    profile = Profiles(_row(item[keep]), rating[keep], _row(friend[is_friend].unique()))
    return profile, _row(item[is_known].unique())


def _row(columns: Tensor) -> Rows:
    return Rows(torch.tensor([0, len(columns)]), columns)


def _ratings(given: Any, count: int) -> Tensor:
    """NaN where none is given."""
    try:
        values = np.full(count, np.nan) if given is None else np.array(given, float).reshape(-1)
    except (TypeError, ValueError):
        raise InputError(f"ratings must be numbers, not {given!r}") from None
    if len(values) != count or (np.abs(values) > np.finfo(np.float32).max).any():
        raise InputError(f"ratings must be a finite number for each of the {count} item(s)")
    return torch.from_numpy(values).float()
