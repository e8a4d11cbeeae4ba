"""Allow and deny lists."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from graphrec.data import Ids
from graphrec.data.ids import id_array
from graphrec.data.roles import ITEM_LIST, PAIRS, read_roles
from graphrec.errors import InputError
from graphrec.ops import Rows
from graphrec.serving.catalogue import Catalogue
from graphrec.serving.scorer import Lists, Scorer

_log = logging.getLogger(__name__)


class _PerUser(NamedTuple):
    users: Ids
    items: Rows  # with a last, empty row for anyone else

    def of(self, raw: np.ndarray) -> Rows:
        row = self.users.find(raw)
        return self.items.select(row.where(row >= 0, len(self.users)))


@dataclass(frozen=True)
class Filters:
    """What may be recommended. A denial beats a permission."""

    among: Tensor | None = None  # the items that anyone may get
    allowed: _PerUser | None = None
    denied: _PerUser | None = None

    @classmethod
    def of(cls, allow: Any, deny: Any, catalogue: Catalogue, items: int) -> "Filters":
        """For a model that knows the first ``items`` of the catalogue."""
        allowed, denied = (
            None if given is None else _read(given, name, catalogue.items, items)
            for name, given in (("allow", allow), ("deny", deny))
        )
        among = allowed if isinstance(allowed, Tensor) else None
        if isinstance(denied, Tensor):
            among = torch.arange(items) if among is None else among
            among = among[~torch.isin(among, denied)]
        per_user = (each if isinstance(each, _PerUser) else None for each in (allowed, denied))
        return cls(among, *per_user)

    def top(
        self, scorer: Scorer, raw: np.ndarray, users: Tensor, k: int, seen: Rows | None
    ) -> Lists:
        exclude = seen
        if self.denied is not None:
            exclude = self.denied.of(raw).union(seen) if seen else self.denied.of(raw)
        if self.allowed is None:
            return scorer.top(users, k, exclude, among=self.among)
        candidates = self.allowed.of(raw)
        if exclude:
            candidates = candidates.keep(~exclude.holds(candidates.owners(), candidates.columns))
        if self.among is not None:
            candidates = candidates.keep(torch.isin(candidates.columns, self.among))
        return scorer.rank(users, candidates, k)


def _read(given: Any, name: str, ids: Ids, known: int) -> Tensor | _PerUser:
    """Ids, a mapping from users to ids, or a table of items or of users and items."""
    users = None
    if isinstance(given, pd.Series) and given.map(pd.api.types.is_list_like).any():
        given = given.to_dict()
    if isinstance(given, Mapping):
        lists = [id_array(each) for each in given.values()]
        users = id_array(list(given)).repeat([len(each) for each in lists])
        raw = np.concatenate([each.astype(object) for each in lists] or [users])
    elif isinstance(given, pd.DataFrame | os.PathLike):
        table, at = read_roles(given, ITEM_LIST)
        if "user" in at or (table.header is None and table.width > 1):
            table, at = read_roles(given, PAIRS)
            users = table.ids(at["user"], "user").raw()
        raw = table.ids(at["item"], "item").raw()
    else:
        raw = id_array(given)
    item = ids.find(raw)
    if isinstance(given, str) and item[0] < 0 and os.path.isfile(given):  # noqa: PTH113
        raise InputError(f"{name}={given!r} would be one item's id; give a file as a pathlib.Path")
    if len(unknown := raw[item.numpy() < 0]):
        if pd.api.types.is_list_like(unknown[0]):
            raise InputError(f"{name} must be ids, a mapping from users to ids, or a table")
        _log.warning("%s has %d unknown item(s), such as '%s'", name, len(unknown), unknown[0])
    is_known = (item >= 0) & (item < known)
    if users is None:
        return item[is_known].unique()
    listed = Ids.collect(users)
    return _PerUser(
        listed, Rows.from_pairs(listed.find(users)[is_known], item[is_known], len(listed) + 1)
    )
