"""Scores and top lists by index, with the fallback for nodes that the model does not know."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from graphrec.data.timeline import Timeline
from graphrec.models import Fallback, Model, State, TemporalModel
from graphrec.ops import Rows, top_k

_PAIRS_AT_ONCE = 1 << 15


@dataclass(frozen=True)
class Scorer:
    """A model with its encoded state. Indices go in and results come out on the CPU."""

    model: Model
    state: State
    fallback: Fallback
    bounds: tuple[float, float] | None  # the lowest and highest training rating

    @torch.no_grad()
    def advanced(self, later: Timeline | None = None, moment: int | None = None) -> "Scorer":
        """With later events as its past, or at a given moment. Only a model over time changes."""
        if not isinstance(self.model, TemporalModel):
            return self
        state, fallback = self.model.advance(self.state, later, moment)
        state = {name: part.detach() for name, part in state.items()}
        return replace(self, state=state, fallback=fallback.cpu())

    def knows_users(self, users: Tensor) -> Tensor:
        return (users >= 0) & (users < self.model.sizes.users)

    def knows_items(self, items: Tensor) -> Tensor:
        return (items >= 0) & (items < self.model.sizes.items)

    @torch.no_grad()
    def pairs(self, users: Tensor, items: Tensor, *, clip: bool = True) -> Tensor:
        """The score of each user for the item beside them."""
        has_user, has_item = self.knows_users(users), self.knows_items(items)
        scores = self.fallback.neither.expand(len(users)).clone()
        scores[has_user] = self.fallback.by_user[users[has_user]]
        scores[has_item] = self.fallback.by_item[items[has_item]]
        if len(known := (has_user & has_item).nonzero().flatten()):
            for part in known[users[known].argsort(stable=True)].split(_PAIRS_AT_ONCE):
                pair = (end[part].to(self.model.device) for end in (users, items))
                scores[part] = self.model.score_pairs(self.state, *pair).float().cpu()
        return self._clipped(scores) if clip else scores

    @torch.no_grad()
    def top(
        self, users: Tensor, k: int, exclude: Rows | None = None, demote: Rows | None = None
    ) -> tuple[Tensor, Tensor]:
        """Each user's best scores and items, as :func:`graphrec.ops.top_k` gives them."""
        count = self.model.sizes.items
        scores = torch.empty(len(users), min(k, count))
        items = torch.empty(scores.shape, dtype=torch.long)
        for is_known in True, False:
            if not len(part := (self.knows_users(users) == is_known).nonzero().flatten()):
                continue
            marks = [rows and rows.select(part) for rows in (exclude, demote)]
            if is_known:
                found = self.model.top(self.state, users[part].to(self.model.device), k, *marks)
            else:
                same = self.fallback.by_item.expand(len(part), count)
                found = top_k(same, same.shape, k, exclude=marks[0], demote=marks[1])
            scores[part], items[part] = found
        return self._clipped(scores), items

    def _clipped(self, scores: Tensor) -> Tensor:
        return scores if self.bounds is None else scores.clamp(*self.bounds)
