from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from graphrec.ops.best import best_of_tiles
from graphrec.ops.csr import Csr
from graphrec.serving.paths import popularity
from graphrec.serving.paths.engine import Engine
from graphrec.serving.paths.histories import Histories
from graphrec.serving.paths.plan import LIKES
from graphrec.serving.paths.walks import Namer, Walk, find_walks
from graphrec.serving.paths.worth import PathWorth
from graphrec.serving.profiles import Profiles
from graphrec.serving.scorers.base import Fallback, Lists, Scorer
from graphrec.serving.trained_model import Arrays

_USERS_AT_ONCE = 4096
_EMBEDDING = 64


@dataclass(frozen=True, kw_only=True, eq=False)
class RankedPathScorer(Scorer):
    """PathRanker: a user's own edges times sparse tables, and a small network over what arrives.

    The network scores a user's candidates. Any other item scores below them all, in the order of
    the first stage. See :mod:`graphrec.serving.paths` for what the state holds.
    """

    kind = "ranked_paths"

    given: Histories | None = None  # in place of the state's own users
    shared: dict[str, Any] = field(default_factory=dict)  # with the scorers of newcomers

    @classmethod
    def of(cls, **fields: Any) -> Self:
        """With the fallback that follows from the state."""
        return cls(**fields, fallback=Fallback(*np.zeros((3, 0))))._with_fallback()

    @property
    def is_on_gpu(self) -> bool:
        return False

    @property
    def engine(self) -> Engine:
        if "engine" not in self.shared:
            self.shared["engine"] = Engine(self.state, self.model.settings["candidates"])
        return self.shared["engine"]

    @cached_property
    def histories(self) -> Histories:
        return self.given or Histories.of(self.state)

    @property
    def takes_later(self) -> bool:
        return self.engine.plan.cut != "random"

    @property
    def reads_dislikes(self) -> bool:
        return True

    def at(self, moment: int | None, later: Arrays | None = None) -> Self:
        """Histories and trends move. The tables stay those of the training data."""
        state, histories = dict(self.state), self.histories
        if later is not None and self.takes_later:
            histories = histories.followed_by(later)
            if "event_time" in state:
                order = np.append(state["event_time"], later["time"]).argsort(kind="stable")
                for name in {"event_time", "event_item"} & state.keys():
                    state[name] = np.append(state[name], later[name[6:]])[order]
        if moment is not None and "event_time" in state:
            histories = histories.keep(histories.attributes["time"] < moment)
        if "event_item" in state:
            past = slice(None if moment is None else state["event_time"].searchsorted(moment))
            events = state["event_item"][past], state["event_time"][past]
            state |= popularity.trends(*events, len(state["degree"]))
        return replace(self, state=state | histories.as_state(), shared={})._with_fallback()

    def _with_fallback(self) -> Self:
        """An unknown user is one without edges, and an unknown item comes last."""
        nobody = self.histories.blank(1)
        by_item = self.engine.tile(nobody, np.arange(len(self.state["degree"])))[0]
        if "fading" in self.state:  # in the order of recent popularity, on the ranker's scale
            counts = popularity.lately(self.state["fading"], int(self.state["memory"]))
            by_item[counts.argsort(kind="stable")] = np.sort(by_item)
        lowest = np.array(by_item.min() - 100, np.float32)
        return replace(self, fallback=Fallback(lowest.repeat(self.histories.size), by_item, lowest))

    def folded_in(self, profiles: Profiles) -> Self:
        given = self.histories.of_profiles(profiles, keeps_order=self.takes_later)
        return self._with_users(profiles, given=given)

    def walks(self, user: int, item: int, name: Namer) -> list[Walk]:
        return find_walks(self.engine, self.histories.select(np.array([user])), user, item, name)

    def worth(self) -> PathWorth:
        return PathWorth.of(self.engine.plan, self.state["worth"])

    def vectors(self, kind: str) -> np.ndarray | None:
        """The leading factors of the likes, and for a user the sum of their items'."""
        strength = self.state["strength"][:_EMBEDDING]
        items = self.state["factors"][:, : len(strength)] * strength
        if kind == "item":
            return items
        likes = self.histories.edges[LIKES]
        return likes.times(items, self.state["degree"][likes.columns] ** -0.6)

    def known_pairs(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        distinct, first = np.unique(users, return_index=True)
        rows = Csr(np.append(first, len(users)), items)
        return self.engine.pairs(self.histories.select(distinct), rows)

    def known_tile(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.engine.tile(self.histories.select(users), items)

    def _known_top(self, users: np.ndarray, k: int, among: np.ndarray | None, marks: dict) -> Lists:
        k = min(k, len(self.fallback.by_item if among is None else among))
        scores, items = np.empty((len(users), k), np.float32), np.full((len(users), k), -1)
        if k <= self.engine.candidates:
            for start in range(0, len(users), _USERS_AT_ONCE):
                part = np.arange(start, min(start + _USERS_AT_ONCE, len(users)))
                own = {name: rows and rows.select(part) for name, rows in marks.items()}
                scores[part], items[part] = self._top_candidates(users[part], k, among, **own)
        if len(short := np.flatnonzero(items[:, -1] < 0)):  # which go on below the candidates
            own = {name: rows and rows.select(short) for name, rows in marks.items()}
            scores[short], items[short] = super()._known_top(users[short], k, among, own)
        return scores, items

    def _top_candidates(
        self,
        users: np.ndarray,
        k: int,
        among: np.ndarray | None,
        exclude: Csr | None,
        demote: Csr | None,
    ) -> Lists:
        if exclude and among is not None:
            exclude = Csr(exclude.ptr, among[exclude.columns])
        items, scores, *_ = self.engine.best(self.histories.select(users), exclude)
        if among is not None:
            place = among.searchsorted(items).clip(max=len(among) - 1)
            scores[among[place] != items], items = -np.inf, place
        if demote:
            row, slot = np.nonzero(scores > -np.inf)
            loses = demote.holds(row, items[row, slot])
            scores[row[loses], slot[loses]] = np.nextafter(scores[row[loses], slot[loses]], -np.inf)
        best, slots = best_of_tiles(lambda *part: scores[part], scores.shape, k)
        return best, np.where(slots >= 0, np.take_along_axis(items, slots, 1), -1)
