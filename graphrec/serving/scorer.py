"""Scores and top lists by index, with the fallback for nodes that the model does not know."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from graphrec.data.timeline import Timeline
from graphrec.models import Fallback, Model, Profiles, State, TemporalModel
from graphrec.models.knowledge.base import KnowledgeModel
from graphrec.ops import Rows, top_k, top_k_dot

_PAIRS_AT_ONCE = 1 << 15

Lists = tuple[Tensor, Tensor]  # scores and items, as graphrec.ops.top_k gives them


@dataclass(frozen=True)
class Scorer:
    """A model with its encoded state. Indices go in and results come out on the CPU."""

    model: Model
    state: State
    fallback: Fallback
    bounds: tuple[float, float] | None  # the lowest and highest training rating
    stand_in: State = field(default_factory=dict)

    @torch.no_grad()
    def advanced(self, later: Timeline | None = None, moment: int | None = None) -> Self:
        """With later events as its past, or at a given moment. Only a model over time changes."""
        if not isinstance(self.model, TemporalModel):
            return self
        state, fallback = self.model.advance(self.state, later, moment)
        state = {name: part.detach() for name, part in state.items()}
        return replace(self, state=state, fallback=fallback.cpu())

    @torch.no_grad()
    def visited_by(self, profiles: Profiles) -> Self:
        """The scorer whose users are these profiles."""
        state = self.model.users(self.state, self.stand_in, profiles.to(self.model.device))
        by_user = self.fallback.neither.expand(profiles.size)
        return replace(self, state=state, fallback=self.fallback._replace(by_user=by_user))

    @torch.no_grad()
    def with_neighbours(self, user: int, item: int, neighbours: Rows) -> Tensor:
        """A pair's score for each row of entities around the item, up to a constant."""
        count, model = len(neighbours.lengths), self.model
        pair = torch.tensor([user]), torch.tensor([item])
        if not (
            isinstance(model, KnowledgeModel)
            and "entity" in self.stand_in
            and self.knows_users(pair[0]) & self.knows_items(pair[1])
        ):
            return torch.zeros(count)
        rows = Rows(*(part.to(model.device) for part in neighbours))
        state = model.items(self.state, self.stand_in, item, rows)
        variants = torch.arange(count, device=model.device)
        return model.score(state, pair[0].to(model.device), variants)[0].float().cpu()

    def event_times(self) -> Tensor | None:
        """Ascending, for a model over time."""
        return self.state.get("event_time")

    def knows_users(self, users: Tensor) -> Tensor:
        return (users >= 0) & (users < len(self.fallback.by_user))

    def knows_items(self, items: Tensor) -> Tensor:
        return (items >= 0) & (items < len(self.fallback.by_item))

    def factors(self) -> tuple[Tensor, Tensor] | None:
        """User and item vectors whose product is the score, if it is one."""
        return self.model.factors_of(self.state)

    def directions(self, kind: str) -> Tensor | None:
        """:meth:`vectors` of length 1, which are kept for the next request."""
        if kind not in self._directions:
            vectors = self.vectors(kind)
            self._directions[kind] = None if vectors is None else normalize(vectors)
        return self._directions[kind]

    @cached_property
    def _directions(self) -> dict[str, Tensor | None]:
        return {}

    def vectors(self, kind: str) -> Tensor | None:
        """Vectors in which alike users, or alike items, point the same way."""
        vectors = self.model.vectors(self.state, kind)
        return None if vectors is None else vectors.float().cpu()

    @torch.no_grad()
    def pairs(self, users: Tensor, items: Tensor, *, clip: bool = True) -> Tensor:
        """The score of each user for the item beside them."""
        has_user, has_item = self.knows_users(users), self.knows_items(items)
        scores = self.fallback.neither.expand(len(users)).clone()
        scores[has_user] = self.fallback.by_user[users[has_user]]
        scores[has_item] = self.fallback.by_item[items[has_item]]
        if len(known := (has_user & has_item).nonzero().flatten()):
            for part in known[users[known].argsort(stable=True)].split(_PAIRS_AT_ONCE):
                scores[part] = self._known_pairs(users[part], items[part])
        return self.clipped(scores) if clip else scores

    @torch.no_grad()
    def tile(self, users: Tensor, items: Tensor) -> Tensor:
        """``[users, items]`` scores, not clipped."""
        has_user, has_item = self.knows_users(users), self.knows_items(items)
        scores = self._known_tile(users * has_user, items * has_item)
        if not has_item.all():
            scores[:, ~has_item] = self.fallback.by_user[users * has_user, None]
        if not has_user.all():
            by_item = self.fallback.by_item[items * has_item]
            scores[~has_user] = by_item.where(has_item, self.fallback.neither)
        return scores

    def tile_shape(self) -> tuple[int, int]:
        return self.model.tile_shape()

    @torch.no_grad()
    def top(
        self,
        users: Tensor,
        k: int,
        exclude: Rows | None = None,
        demote: Rows | None = None,
        among: Tensor | None = None,
    ) -> Lists:
        """Each user's best scores and items, of all or ``among`` some ascending known ones."""
        count, marks = len(self.fallback.by_item), [exclude, demote]
        if among is not None:
            marks, count = [rows and rows.within(among) for rows in marks], len(among)
        is_known, ways = self.knows_users(users), {True: self._known_top, False: self._unknown_top}
        if count and len(users) and is_known.all():
            scores, items = self._known_top(users, k, marks[0], marks[1], among)
        else:
            scores = torch.empty(len(users), min(k, count))
            items = torch.empty(scores.shape, dtype=torch.long)
            for knows, top in ways.items():
                if count and len(part := (is_known == knows).nonzero().flatten()):
                    exclude, demote = (rows and rows.select(part) for rows in marks)
                    scores[part], items[part] = top(users[part], k, exclude, demote, among)
        if among is not None:
            items = among[items].where(items >= 0, -1)
        return self.clipped(scores), items

    def rank(self, users: Tensor, candidates: Rows, k: int, demote: Rows | None = None) -> Lists:
        """As :meth:`top`, among each user's own candidates, who may be unknown."""
        row, item, place = candidates.owners(), candidates.columns, candidates.places()
        found = self.pairs(users[row], item, clip=False)
        order = torch.arange(len(row))
        for key in (demote.holds(row, item).byte() if demote else None), -found, row:
            order = order if key is None else order[key[order].argsort(stable=True)]
        shown = place < k
        scores = torch.full(
            (len(users), int(place[shown].max()) + 1 if len(row) else 0), -torch.inf
        )
        items = torch.full(scores.shape, -1)
        scores[row[shown], place[shown]] = found[order[shown]]
        items[row[shown], place[shown]] = item[order[shown]]
        return self.clipped(scores), items

    def clipped(self, scores: Tensor) -> Tensor:
        return scores if self.bounds is None else scores.clamp(*self.bounds)

    def _known_pairs(self, users: Tensor, items: Tensor) -> Tensor:
        pair = (end.to(self.model.device) for end in (users, items))
        return self.model.score_pairs(self.state, *pair).float().cpu()

    def _known_tile(self, users: Tensor, items: Tensor) -> Tensor:
        ends = (end.to(self.model.device) for end in (users, items))
        return self.model.score(self.state, *ends).float().cpu()

    def _unknown_top(
        self, users: Tensor, k: int, exclude: Rows | None, demote: Rows | None, among: Tensor | None
    ) -> Lists:
        same = self.fallback.by_item[... if among is None else among].expand(len(users), -1)
        return top_k(same, same.shape, k, exclude=exclude, demote=demote)

    def _known_top(
        self, users: Tensor, k: int, exclude: Rows | None, demote: Rows | None, among: Tensor | None
    ) -> Lists:
        if factors := self.factors():
            keys = factors[1] if among is None else factors[1][among]
            return top_k_dot(factors[0][users], keys, k, exclude=exclude, demote=demote)
        items = torch.arange(len(self.fallback.by_item)) if among is None else among
        height, width = self.tile_shape()
        # A few users get wider tiles, or each call's overhead would be most of the work.
        width = width * max(1, min(height // len(users), 16))
        return top_k(
            lambda rows, columns: self._known_tile(users[rows], items[columns]),
            (len(users), len(items)),
            k,
            exclude=exclude,
            demote=demote,
            tile_shape=(height, width),
        )
