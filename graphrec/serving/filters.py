"""Allow and deny lists."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from graphrec.ops.csr import Csr
from graphrec.serving.catalogue import Catalogue
from graphrec.serving.item_lists import read_item_list
from graphrec.serving.scorers import Lists, Scorer
from graphrec.tables import Ids


class _PerUser(NamedTuple):
    users: Ids
    items: Csr  # with a last, empty row for anyone else

    def of(self, raw: np.ndarray) -> Csr:
        row = self.users.find(raw)
        return self.items.select(np.where(row >= 0, row, len(self.users)))


@dataclass(frozen=True)
class Filters:
    """What may be recommended. A denial beats a permission."""

    among: np.ndarray | None = None  # the items that anyone may get
    allowed: _PerUser | None = None
    denied: _PerUser | None = None

    @classmethod
    def of(
        cls, allow: Any, deny: Any, catalogue: Catalogue, items: int, asked: np.ndarray
    ) -> "Filters":
        """For the users ``asked``, under a model that knows the catalogue's first ``items``."""
        allowed, denied = (
            None if given is None else _read(given, name, catalogue, items, asked)
            for name, given in (("allow", allow), ("deny", deny))
        )
        among = allowed if isinstance(allowed, np.ndarray) else None
        if isinstance(denied, np.ndarray):
            among = np.arange(items) if among is None else among
            among = among[~np.isin(among, denied)]
        per_user = (each if isinstance(each, _PerUser) else None for each in (allowed, denied))
        return cls(among, *per_user)

    def top(
        self, scorer: Scorer, raw: np.ndarray, users: np.ndarray, k: int, seen: Csr | None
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
            candidates = candidates.keep(np.isin(candidates.columns, self.among))
        return scorer.rank(users, candidates, k)


def _read(
    given: Any, name: str, catalogue: Catalogue, known: int, asked: np.ndarray
) -> np.ndarray | _PerUser:
    raw, users = read_item_list(given, name, catalogue.users, catalogue.items, asked)
    item = catalogue.items.find(raw)
    is_known = (item >= 0) & (item < known)
    if users is None:
        return np.unique(item[is_known])
    listed = Ids.collect(users)
    return _PerUser(
        listed, Csr.from_pairs(listed.find(users)[is_known], item[is_known], len(listed) + 1)
    )
