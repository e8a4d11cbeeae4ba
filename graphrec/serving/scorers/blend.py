"""The scorer of a blend. Its members know different users and items, by indices of their own."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from graphrec.ops.csr import Csr
from graphrec.ops.threads import SERIAL_BLAS
from graphrec.serving.fold_in import normalized
from graphrec.serving.paths.walks import Namer, Walk
from graphrec.serving.paths.worth import PathWorth
from graphrec.serving.profiles import Profiles
from graphrec.serving.scorers.base import Fallback, Scorer
from graphrec.serving.trained_model import Arrays, TrainedModel


class Member(NamedTuple):
    scorer: Scorer
    scale: float  # its share, times what brings its scores to the unit of all members
    users: np.ndarray  # its index of each of the blend's users, or -1
    items: np.ndarray

    def fallback(self) -> Fallback:
        """Its own, by the blend's indices."""
        own = self.scorer.fallback
        by_user, by_item = (np.append(part, own.neither) for part in own[:2])
        return Fallback(by_user[self.users], by_item[self.items], own.neither)

    def walks(self, user: int, item: int, name: Namer) -> list[Walk]:
        """Its own, by the blend's indices."""

        def own_name(kind: str, node: int) -> object:
            return name(
                kind, int(((self.users if kind == "user" else self.items) == node).argmax())
            )

        pair = int(self.users[user]), int(self.items[item])
        return self.scorer.walks(*pair, own_name) if min(pair) >= 0 else []


@dataclass(frozen=True, kw_only=True, eq=False)
class BlendScorer(Scorer):
    """A weighted sum of other scorers."""

    kind = "blend"

    members: Sequence[Member]
    joins: bool = True  # for one request, joining the members' vectors costs more than it saves

    @classmethod
    def of(cls, model: TrainedModel, members: Sequence[Member]) -> Self:
        parts = [[member.scale * part for part in member.fallback()] for member in members]
        return cls(
            model=model,
            state={},
            fallback=Fallback(*(np.sum(same, 0) for same in zip(*parts, strict=True))),
            bounds=members[0].scorer.bounds,
            # The widest, because a member that asks for whole rows computes them for any tile.
            tile_shape=max((member.scorer.tile_shape for member in members), key=lambda x: x[1]),
            members=members,
        )

    @property
    def is_on_gpu(self) -> bool:
        return all(member.scorer.is_on_gpu for member in self.members)

    def event_times(self) -> np.ndarray | None:
        times = (member.scorer.event_times() for member in self.members)
        return next((each for each in times if each is not None), None)

    @property
    def takes_later(self) -> bool:
        return any(member.scorer.takes_later for member in self.members)

    def at(self, moment: int | None, later: Arrays | None = None) -> Self:
        members = [
            x._replace(scorer=x.scorer.at(moment, later and renumbered(later, x.users, x.items)))
            for x in self.members
        ]
        return self.of(self.model, members)

    def folded_in(self, profiles: Profiles) -> Self:
        members = [
            member._replace(
                scorer=member.scorer.folded_in(profiles.renumbered(member.users, member.items)),
                users=np.arange(profiles.size),
            )
            for member in self.members
        ]
        return self._with_users(profiles, members=members, joins=False)

    def with_facts(self, user: int, item: int, neighbours: Csr) -> np.ndarray:
        scores = [
            scale * scorer.with_facts(users[user], items[item], neighbours)
            for scorer, scale, users, items in self.members
        ]
        return np.sum(scores, 0)

    def walks(self, user: int, item: int, name: Namer) -> list[Walk]:
        found = (member.walks(user, item, name) for member in self.members)
        return next(filter(None, found), [])

    def worth(self) -> PathWorth | None:
        return next(filter(None, (member.scorer.worth() for member in self.members)), None)

    def factors(self) -> tuple[np.ndarray, np.ndarray] | None:
        return self._factors if self.joins else None

    def vectors(self, kind: str) -> np.ndarray | None:
        parts = []
        for member in self.members:
            if (vectors := member.scorer.vectors(kind)) is not None:
                index = member.users if kind == "user" else member.items
                parts.append(normalized(vectors)[index] * (index >= 0)[:, None])
        return np.hstack(parts) if parts else None

    def known_pairs(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        scores = [
            x.scale * x.scorer.pairs(x.users[users], x.items[items], clip=False)
            for x in self.members
        ]
        return np.sum(scores, 0)

    def known_tile(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(users), len(items)), np.float32)
        has_network = any(member.scorer.kind == "network" for member in self.members)
        for scorer, scale, own_users, own_items in self.members:
            height, width = scorer.tile_shape
            width = max(width, 16 * height * width // len(users))
            for part in (slice(start, start + width) for start in range(0, len(items), width)):
                with SERIAL_BLAS if has_network and scorer.kind != "network" else nullcontext():
                    scores[:, part] += scale * scorer.tile(own_users[users], own_items[items[part]])
        return scores

    @cached_property
    def _factors(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The members' side by side, each with two more columns for its fallback."""
        user, item = [], []
        for member in self.members:
            if not (factors := member.scorer.factors()):
                return None
            by_user, by_item, _ = member.fallback()
            has_user, has_item = (index[:, None] >= 0 for index in member[2:])
            own = [factors[0][member.users] * has_user, ~has_user, by_user[:, None] * has_user]
            user.append(member.scale * np.hstack(own))
            item += [factors[1][member.items] * has_item, by_item[:, None], ~has_item]
        return np.hstack(user), np.hstack(item)


def renumbered(events: Arrays, users: np.ndarray, items: np.ndarray) -> Arrays:
    """By other indices. A user who is -1 there is unknown, and such an item's event is lost."""
    moved = events | {"user": np.append(users, -1)[events["user"]], "item": items[events["item"]]}
    return {name: values[moved["item"] >= 0] for name, values in moved.items()}
