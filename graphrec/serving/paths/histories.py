"""Users' own edges, and the messages that start from them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from graphrec.ops.csr import Csr
from graphrec.ops.paths.layout import Signals
from graphrec.serving.paths.plan import DISLIKES, FRIENDS, LIKES, Plan, Step
from graphrec.serving.profiles import Profiles
from graphrec.serving.trained_model import Arrays

MOST_EDGES = 1000  # of one sort that start a message, so that a hub costs no more than this
_HALF_LIVES = 7  # after which a like starts none


class Histories(NamedTuple):
    """A row for each user. Likes are oldest first where order is read, and else all ascend."""

    edges: dict[str, Csr]  # by their sort
    attributes: Arrays  # of each like: any of rating, weight and time

    @classmethod
    def of(cls, state: Arrays) -> "Histories":
        ptr, columns = (_under(state, name) for name in ("own_ptr", "own"))
        return cls({sort: Csr(ptr[sort], columns[sort]) for sort in ptr}, _under(state, "like"))

    def as_state(self) -> Arrays:
        state = {f"like.{name}": values for name, values in self.attributes.items()}
        for sort, (ptr, columns) in self.edges.items():
            state |= {f"own_ptr.{sort}": ptr, f"own.{sort}": columns.astype(np.int32, copy=False)}
        return state

    @property
    def size(self) -> int:
        return len(self.edges[LIKES].ptr) - 1

    def select(self, users: np.ndarray) -> "Histories":
        edges = {sort: rows.select(users) for sort, rows in self.edges.items()}
        entries = self.edges[LIKES].locate(users).columns if self.attributes else None
        return Histories(edges, {name: each[entries] for name, each in self.attributes.items()})

    def blank(self, users: int) -> "Histories":
        nothing = Csr(np.zeros(users + 1, np.int64), np.zeros(0, np.int64))
        attributes = {name: each[:0] for name, each in self.attributes.items()}
        return Histories(dict.fromkeys(self.edges, nothing), attributes)

    def of_profiles(self, profiles: Profiles, keeps_order: bool) -> "Histories":
        """With the same sorts of edges. A known person keeps those that a profile does not hold."""
        person, likes = profiles.person, profiles.items
        if person.user >= 0:
            own = self.select(np.array([person.user]))
            edges, items, attributes = own.edges, own.edges[LIKES].columns, own.attributes
        else:
            edges, items = self.blank(1).edges, person.items
            attributes = {"rating": person.rating, "weight": person.weight}
            if DISLIKES in edges:
                edges[DISLIKES] = Csr.of_row(np.sort(items[~person.is_like]))
        edges = {sort: rows.select(np.zeros(profiles.size, int)) for sort, rows in edges.items()}
        if not keeps_order:
            likes = Csr.from_pairs(likes.owners(), likes.columns, profiles.size)
        if FRIENDS in edges:
            friends = profiles.friends
            edges[FRIENDS] = Csr.from_pairs(friends.owners(), friends.columns, profiles.size)
        place = pd.Index(items).get_indexer(likes.columns)
        attributes = {
            name: np.append(attributes[name], np.float32(missing))[place]
            for name, missing in (("rating", np.nan), ("weight", 1))
            if name in self.attributes
        }
        return Histories(edges | {LIKES: likes}, attributes)

    def with_likes(self, likes: Csr, attributes: Arrays) -> "Histories":
        return Histories(self.edges | {LIKES: likes}, attributes)

    def keep(self, likes: np.ndarray) -> "Histories":
        """Only the likes that a mask keeps."""
        attributes = {name: each[likes] for name, each in self.attributes.items()}
        return self.with_likes(self.edges[LIKES].keep(likes), attributes)

    def followed_by(self, later: Arrays) -> "Histories":
        """With further likes, oldest first. One that repeats an earlier one takes its place."""
        likes, is_known = self.edges[LIKES], later["user"] >= 0
        user = np.concatenate([likes.owners(), later["user"][is_known]])
        item = np.concatenate([likes.columns, later["item"][is_known]])
        kept = np.sort(len(user) - 1 - np.unique((user << 32 | item)[::-1], return_index=True)[1])
        kept = kept[user[kept].argsort(kind="stable")]
        attributes = {
            name: np.append(own, later.get(name, np.ones(len(is_known), own.dtype))[is_known])[kept]
            for name, own in self.attributes.items()
        }
        ptr = user[kept].searchsorted(np.arange(self.size + 1))
        return self.with_likes(Csr(ptr, item[kept]), attributes)

    def seen(self) -> Csr:
        likes = self.edges[LIKES]
        return likes.union(self.edges[DISLIKES]) if DISLIKES in self.edges else likes


def signals(plan: Plan, state: Arrays, histories: Histories) -> Signals:
    """The messages of each of the plan's starts, and then what each user has seen."""
    spans = np.empty((len(plan.starts) + 1, 2, histories.size), np.int64)
    nodes, values, offset = [], [], 0
    for span, step in zip(spans, plan.starts, strict=False):
        if step.source in histories.edges:
            (ptr, columns), most = histories.edges[step.source], _most_edges(step)
            span[0], span[1] = np.maximum(ptr[:-1], ptr[1:] - most), ptr[1:]
            values.append(_values(step, state, histories))
        else:
            columns = state[f"listed.{step.source}"]
            span[0], span[1] = 0, len(columns)
            values.append(state[f"counts.{step.source}"])
        nodes.append(columns)
        span += offset
        offset += len(columns)
    ptr, seen = histories.seen()
    spans[-1, 0], spans[-1, 1] = ptr[:-1] + offset, ptr[1:] + offset
    joined = np.concatenate([*nodes, seen], dtype=np.uint32, casting="unsafe")
    return Signals(spans, joined, np.concatenate(values, dtype=np.float32))


def _most_edges(step: Step) -> int:
    return int(_HALF_LIVES * step.half_life) + 1 if step.half_life else MOST_EDGES


def _values(step: Step, state: Arrays, histories: Histories) -> np.ndarray:
    rows = histories.edges[step.source]
    values = np.ones(len(rows.columns), np.float32)
    if step.by == "rating":  # how much better than the user's usual like; NaN is no rating
        rating, user = histories.attributes["rating"].astype(float), rows.owners()
        is_rated = ~np.isnan(rating)
        summed, count = (np.bincount(user, x) for x in (np.nan_to_num(rating), is_rated))
        values = np.nan_to_num(rating - (summed / count.clip(1))[user]).round(6)
    elif step.by == "weight":
        values = np.sqrt(histories.attributes["weight"])
    if step.half_life:
        later = rows.ptr[1:].repeat(rows.lengths) - np.arange(1, len(values) + 1)
        values = values * np.exp2(np.minimum(later, _most_edges(step)) / -step.half_life)
    return values * state["degree"][rows.columns] ** -step.rarity if step.rarity else values


def _under(state: Arrays, group: str) -> Arrays:
    prefix = f"{group}."
    return {name.removeprefix(prefix): x for name, x in state.items() if name.startswith(prefix)}
