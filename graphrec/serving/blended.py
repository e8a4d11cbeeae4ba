"""The scorer of a blend. Its members know different users and items, by indices of their own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from graphrec.data import Sizes
from graphrec.data.timeline import Timeline
from graphrec.models import Blend, Fallback, Profiles
from graphrec.ops import Rows
from graphrec.serving.scorer import Scorer


class Member(NamedTuple):
    scorer: Scorer
    scale: float  # which brings its scores to the unit that all members share
    users: Tensor  # its index of each of the blend's users, or -1
    items: Tensor

    def fallback(self) -> Fallback:
        """Its own, by the blend's indices."""
        nobody = torch.tensor([-1])
        return Fallback(
            self.scorer.pairs(self.users, nobody.expand(len(self.users)), clip=False),
            self.scorer.pairs(nobody.expand(len(self.items)), self.items, clip=False),
            self.scorer.fallback.neither,
        )


@dataclass(frozen=True)
class BlendedScorer(Scorer):
    members: tuple[Member, ...] = ()
    scales: Sequence[float] = ()  # each member's own, times its share
    joins: bool = True  # for one request, joining the members' vectors costs more than it saves

    @classmethod
    def of(cls, members: Sequence[Member], weights: Sequence[float], sizes: Sizes) -> Self:
        models = tuple(member.scorer.model for member in members)
        model = Blend(members=models, weights=tuple(weights))
        model.allocate(sizes, models[0].task)
        scales = [x.scale * w / sum(weights) for x, w in zip(members, weights, strict=True)]
        parts = [[s * part for part in x.fallback()] for x, s in zip(members, scales, strict=True)]
        fallback = Fallback(*(torch.stack(same).sum(0) for same in zip(*parts, strict=True)))
        return cls(
            model, {}, fallback, members[0].scorer.bounds, members=tuple(members), scales=scales
        )

    def advanced(self, later: Timeline | None = None, moment: int | None = None) -> Self:
        def advance(member: Member) -> Member:
            own = later and later.renumbered(member.users, member.items)
            return member._replace(scorer=member.scorer.advanced(own, moment))

        members = [advance(member) for member in self.members]
        return self.of(members, self.model.settings["weights"], self.model.sizes)

    def visited_by(self, profiles: Profiles) -> Self:
        members = (
            member._replace(
                scorer=member.scorer.visited_by(profiles.renumbered(member.users, member.items)),
                users=torch.arange(profiles.size),
            )
            for member in self.members
        )
        by_user = self.fallback.neither.expand(profiles.size)
        fallback = self.fallback._replace(by_user=by_user)
        return replace(self, fallback=fallback, members=tuple(members), joins=False)

    def with_neighbours(self, user: int, item: int, neighbours: Rows) -> Tensor:
        scores = [
            scale * scorer.with_neighbours(int(users[user]), int(items[item]), neighbours)
            for (scorer, _, users, items), scale in self._scaled()
        ]
        return torch.stack(scores).sum(0)

    def event_times(self) -> Tensor | None:
        times = (member.scorer.event_times() for member in self.members)
        return next((each for each in times if each is not None), None)

    def factors(self) -> tuple[Tensor, Tensor] | None:
        return self._factors if self.joins else None

    def vectors(self, kind: str) -> Tensor | None:
        parts = []
        for member in self.members:
            if (vectors := member.scorer.vectors(kind)) is not None:
                index = member.users if kind == "user" else member.items
                parts.append(normalize(vectors)[index] * (index >= 0)[:, None])
        return torch.cat(parts, 1) if parts else None

    def tile_shape(self) -> tuple[int, int]:
        """The widest, because a member that asks for whole rows computes them for any tile."""
        return max((member.scorer.tile_shape() for member in self.members), key=lambda x: x[1])

    def _scaled(self) -> Iterator[tuple[Member, float]]:
        return zip(self.members, self.scales, strict=True)

    @cached_property
    def _factors(self) -> tuple[Tensor, Tensor] | None:
        """The members' side by side, each with two more columns for its fallback."""
        user, item = [], []
        for member, scale in self._scaled():
            if not (factors := member.scorer.factors()):
                return None
            by_user, by_item, _ = member.fallback()
            has_user, has_item = (index[:, None] >= 0 for index in member[2:])
            columns = [
                factors[0].cpu()[member.users] * has_user,
                ~has_user,
                by_user[:, None] * has_user,
            ]
            user.append(scale * torch.cat(columns, 1))
            item += [factors[1].cpu()[member.items] * has_item, by_item[:, None], ~has_item]
        return torch.cat(user, 1), torch.cat(item, 1)

    def _known_pairs(self, users: Tensor, items: Tensor) -> Tensor:
        scores = torch.zeros(len(users))
        for member, scale in self._scaled():
            own = member.scorer.pairs(member.users[users], member.items[items], clip=False)
            scores.add_(own, alpha=scale)
        return scores

    def _known_tile(self, users: Tensor, items: Tensor) -> Tensor:
        scores = torch.zeros(len(users), len(items))
        for member, scale in self._scaled():
            height, width = member.scorer.tile_shape()
            parts = member.items[items].split(max(width, 16 * height * width // len(users)))
            own = torch.cat([member.scorer.tile(member.users[users], part) for part in parts], 1)
            scores.add_(own, alpha=scale)
        return scores
