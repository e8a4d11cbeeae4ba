"""Users who are given by their edges alone."""

from typing import NamedTuple

import numpy as np

from graphrec.ops.csr import Csr

FRIENDS_WORTH = 2.0  # in items, for a model that has not learnt how much friends tell


class Person(NamedTuple):
    """What else is known of the one user of whom all the rows of some profiles are variants."""

    user: int  # or -1 for a newcomer, of whom the rest tells
    items: np.ndarray = np.zeros(0, int)  # all that they have, liked or not
    is_like: np.ndarray = np.zeros(0, bool)
    rating: np.ndarray = np.zeros(0, np.float32)  # NaN is none
    weight: np.ndarray = np.zeros(0, np.float32)

    def renumbered(self, users: np.ndarray, items: np.ndarray) -> "Person":
        is_kept = items[self.items] >= 0
        rest = (each[is_kept] for each in (items[self.items], *self[2:]))
        return Person(int(users[self.user]) if self.user >= 0 else -1, *rest)


class Profiles(NamedTuple):
    """A row for each user: their items, oldest first, and those whom they trust."""

    items: Csr
    rating: np.ndarray  # for each entry of items; 1 where there are none
    friends: Csr
    person: Person = Person(-1)

    @property
    def size(self) -> int:
        return len(self.items.ptr) - 1

    def select(self, users: np.ndarray) -> "Profiles":
        rating = self.rating[self.items.locate(users).columns]
        return Profiles(self.items.select(users), rating, self.friends.select(users), self.person)

    def with_friends_below(self, items: int) -> "Profiles":
        """Only the users with fewer items than this keep their friends."""
        needed = (self.items.lengths < items)[self.friends.owners()]
        return self._replace(friends=self.friends.keep(needed))

    def renumbered(self, users: np.ndarray, items: np.ndarray) -> "Profiles":
        """By other indices, without the nodes that are -1 there."""
        item, friend = items[self.items.columns], users[self.friends.columns]
        friends = Csr(self.friends.ptr, friend).keep(friend >= 0)
        kept = Csr(self.items.ptr, item).keep(item >= 0), self.rating[item >= 0]
        return Profiles(*kept, friends, self.person.renumbered(users, items))

    def with_friends_likes(self, likes: Csr, most: int | None = None) -> tuple[Csr, np.ndarray]:
        """Each user's items and their friends' ``likes``, with a weight for each entry.

        Their own weigh 1 each, and all the friends' together as much as ``FRIENDS_WORTH`` do. Given
        ``most``, a user takes that many at most.
        """
        theirs = likes.select(self.friends.columns)
        theirs = Csr(theirs.ptr[self.friends.ptr], theirs.columns)
        if most is not None:
            theirs = theirs.keep(theirs.places() % -(-theirs.lengths[theirs.owners()] // most) == 0)
        order = np.concatenate([self.items.owners(), theirs.owners()]).argsort(kind="stable")
        share = FRIENDS_WORTH / theirs.lengths[theirs.owners()]
        weight = np.concatenate([np.ones_like(self.rating), share], dtype=np.float32)
        columns = np.concatenate([self.items.columns, theirs.columns])
        return Csr(self.items.ptr + theirs.ptr, columns[order]), weight[order]
