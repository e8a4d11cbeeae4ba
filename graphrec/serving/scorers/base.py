"""What every scorer does: pairs, top lists, and the fallback for nodes that it does not know."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from graphrec.ops.best import best_of_products, best_of_tiles
from graphrec.ops.csr import Csr
from graphrec.serving import fold_in
from graphrec.serving.paths.walks import Namer, Walk
from graphrec.serving.paths.worth import PathWorth
from graphrec.serving.profiles import Profiles
from graphrec.serving.trained_model import Arrays, TrainedModel

_PAIRS_AT_ONCE = 1 << 15
_FEW_USERS = 8  # whom the host ranks before a GPU has started

type Lists = tuple[np.ndarray, np.ndarray]  # scores and items; a short list ends in -inf and -1


class Fallback(NamedTuple):
    by_user: np.ndarray  # each known user's score for an unknown item
    by_item: np.ndarray  # an unknown user's score for each known item
    neither: np.ndarray  # one number


@dataclass(frozen=True, kw_only=True, eq=False)
class Scorer:
    """A trained model's node states, and how to score from them.

    Attributes:
        state: What the model's ``forward`` returned. For a model over time, also its events.
        bounds: The lowest and the highest training rating, to which predictions are clipped.
        fold_in: How a newcomer gets a state; see :mod:`graphrec.serving.fold_in`.
        terms: What that method has learnt.
        embedding: The suffix of the states that serve for similarity, and a range of their columns.
        tile_shape: The most users and items to score at once.
    """

    kind: ClassVar[str]

    model: TrainedModel
    state: Arrays
    fallback: Fallback
    bounds: tuple[float, float] | None = None
    fold_in: tuple[str, ...] = ()
    terms: Arrays = field(default_factory=dict)
    embedding: tuple[str, int | None, int | None] | None = None
    tile_shape: tuple[int, int] = (256, 4096)

    def known_pairs(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """:meth:`pairs`, for known nodes and with the users in order."""
        raise NotImplementedError

    def known_tile(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """:meth:`tile`, for known nodes."""
        raise NotImplementedError

    def factors(self) -> tuple[np.ndarray, np.ndarray] | None:
        """User and item vectors whose product is the score, if it is one."""
        return None

    @property
    def is_on_gpu(self) -> bool:
        return str(self.model.device).startswith("cuda")

    @cached_property
    def tensors(self) -> dict[str, Any]:
        """The states on the model's device. Reading this imports torch."""
        return self.model.run("as_tensors", self.state)

    def knows_users(self, users: np.ndarray) -> np.ndarray:
        return (users >= 0) & (users < len(self.fallback.by_user))

    def knows_items(self, items: np.ndarray) -> np.ndarray:
        return (items >= 0) & (items < len(self.fallback.by_item))

    def event_times(self) -> np.ndarray | None:
        """Ascending, for a model over time."""
        return self.state.get("event_time")

    @property
    def takes_later(self) -> bool:
        """Whether validation events become its past."""
        return self.event_times() is not None

    @property
    def reads_dislikes(self) -> bool:
        return False

    def at(self, moment: int | None, later: Arrays | None = None) -> Self:
        """At a moment, or with ``later`` events as its past. Only a model over time changes."""
        if self.event_times() is None:
            return self
        state, fallback = self.model.run("state_at", self.state, moment, later)
        return replace(self, state=state, fallback=fallback)

    def folded_in(self, profiles: Profiles) -> Self:
        """The scorer whose user ``n`` is the n-th profile. No weight changes."""
        return self._with_users(profiles, state=fold_in.user_states(self, profiles))

    def with_facts(self, user: int, item: int, neighbours: Csr) -> np.ndarray:
        """A pair's score, up to a constant, for each row of entities around the item."""
        count, users = len(neighbours.lengths), np.array([user])
        if "entity_slopes" not in self.terms or min(user, item) < 0:
            return np.zeros(count, np.float32)
        state = self.state | fold_in.item_states(self, item, neighbours)
        return replace(self, state=state).known_tile(users, np.arange(count))[0]

    def walks(self, user: int, item: int, name: Namer) -> list[Walk]:
        """The walks that a known pair's score rests on, for a model that scores by paths."""
        return []

    def worth(self) -> PathWorth | None:
        return None

    def vectors(self, kind: str) -> np.ndarray | None:
        """Vectors in which alike users, or alike items, point the same way."""
        if self.embedding is None or kind + self.embedding[0] not in self.state:
            return None
        return self.state[kind + self.embedding[0]][:, self.embedding[1] : self.embedding[2]]

    def unit_vectors(self, kind: str) -> np.ndarray | None:
        """:meth:`vectors` of length 1, which are kept for the next request."""
        if kind not in self._unit_vectors:
            vectors = self.vectors(kind)
            self._unit_vectors[kind] = None if vectors is None else fold_in.normalized(vectors)
        return self._unit_vectors[kind]

    def pairs(self, users: np.ndarray, items: np.ndarray, *, clip: bool = True) -> np.ndarray:
        """The score of each user for the item beside them."""
        has_user, has_item = self.knows_users(users), self.knows_items(items)
        scores = np.full(len(users), self.fallback.neither, np.float32)
        scores[has_user] = self.fallback.by_user[users[has_user]]
        scores[has_item] = self.fallback.by_item[items[has_item]]
        known = np.flatnonzero(has_user & has_item)
        known = known[users[known].argsort(kind="stable")]
        for start in range(0, len(known), _PAIRS_AT_ONCE):
            part = known[start : start + _PAIRS_AT_ONCE]
            scores[part] = self.known_pairs(users[part], items[part])
        return self.clipped(scores) if clip else scores

    def tile(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """``[users, items]`` scores, not clipped."""
        has_user, has_item = self.knows_users(users), self.knows_items(items)
        scores = self.known_tile(users * has_user, items * has_item)
        if not has_item.all():
            scores[:, ~has_item] = self.fallback.by_user[users * has_user, None]
        if not has_user.all():
            by_item = self.fallback.by_item[items * has_item]
            scores[~has_user] = np.where(has_item, by_item, self.fallback.neither)
        return scores

    def top(
        self,
        users: np.ndarray,
        k: int,
        exclude: Csr | None = None,
        demote: Csr | None = None,
        among: np.ndarray | None = None,
    ) -> Lists:
        """Each user's best scores and items, of all or ``among`` some ascending known ones.

        Items in a user's row of ``demote`` lose every tie.
        """
        count, marks = len(self.fallback.by_item), {"exclude": exclude, "demote": demote}
        if among is not None:
            marks, count = {name: x and x.within(among) for name, x in marks.items()}, len(among)
        is_known = self.knows_users(users)
        if count and len(users) and is_known.all():
            scores, items = self._known_top(users, k, among, marks)
        else:
            scores = np.empty((len(users), min(k, count)), np.float32)
            items = np.empty(scores.shape, np.int64)
            for knows, top in (True, self._known_top), (False, self._unknown_top):
                if count and len(part := np.flatnonzero(is_known == knows)):
                    own = {name: rows and rows.select(part) for name, rows in marks.items()}
                    scores[part], items[part] = top(users[part], k, among, own)
        return self.clipped(scores), items if among is None else np.append(among, -1)[items]

    def rank(self, users: np.ndarray, candidates: Csr, k: int, demote: Csr | None = None) -> Lists:
        """As :meth:`top`, among each user's own candidates, who may be unknown."""
        row, item, place = candidates.owners(), candidates.columns, candidates.places()
        found = self.pairs(users[row], item, clip=False)
        order = np.lexsort([demote.holds(row, item) if demote else place, -found, row])
        row, place, order = (each[place < k] for each in (row, place, order))
        scores = np.full((len(users), place.max(initial=-1) + 1), -np.inf, np.float32)
        items = np.full(scores.shape, -1)
        scores[row, place], items[row, place] = found[order], item[order]
        return self.clipped(scores), items

    def clipped(self, scores: np.ndarray) -> np.ndarray:
        return scores if self.bounds is None else scores.clip(*self.bounds)

    @cached_property
    def _unit_vectors(self) -> dict[str, np.ndarray | None]:
        return {}

    def _with_users(self, profiles: Profiles, **changes: object) -> Self:
        fallback = self.fallback._replace(by_user=self.fallback.neither.repeat(profiles.size))
        return replace(self, fallback=fallback, **changes)  # type: ignore[arg-type]

    def _unknown_top(
        self, users: np.ndarray, k: int, among: np.ndarray | None, marks: dict
    ) -> Lists:
        same = self.fallback.by_item[... if among is None else among]
        return best_of_products(np.ones((len(users), 1), np.float32), same[:, None], k, **marks)

    def _known_top(self, users: np.ndarray, k: int, among: np.ndarray | None, marks: dict) -> Lists:
        if self.is_on_gpu and len(users) > _FEW_USERS:
            items = np.arange(len(self.fallback.by_item)) if among is None else among
            return self.model.run("top", self, users, k, items, marks)
        if factors := self.factors():
            keys = factors[1] if among is None else factors[1][among]
            return best_of_products(factors[0][users], keys, k, **marks)
        items = np.arange(len(self.fallback.by_item)) if among is None else among
        height, width = self.tile_shape
        # A few users get wider tiles, or each call's overhead would be most of the work.
        width = width * max(1, min(height // len(users), 16))
        return best_of_tiles(
            lambda rows, columns: self.known_tile(users[rows], items[columns]),
            (len(users), len(items)),
            k,
            tile_shape=(height, width),
            **marks,
        )
