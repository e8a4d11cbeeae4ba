"""Items that a user has not interacted with."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from graphrec.errors import InputError, require_count
from graphrec.ops import Adjacency, Rows
from graphrec.ops.jit import array, kernel
from graphrec.ops.random import below, resolve_seed, restart


class NegativeSampler:
    """Draws uniformly among the items that are not a user's positives.

    A draw numbers the user's other items and looks one up, so nothing is rejected and it takes
    the same time however many items the user has.

    Args:
        edge_index: The positives, users above items. Give it training edges only.
        size: The numbers of users and of items.

    Shapes:
        - input: ``users`` ``[batch]``
        - output: ``[batch, count]``
    """

    def __init__(self, edge_index: Tensor, size: tuple[int, int]) -> None:
        positives = Adjacency(edge_index, size)
        self.size = size
        self._positives = Rows.from_pairs(positives.source, positives.target, size[0])

    def __call__(self, users: Tensor, count: int = 1, seed: int | None = None) -> Tensor:
        """``[users, count]`` items, with replacement; -1 for a user who has every item."""
        require_count("count", count, least=0)
        if len(users) and not 0 <= int(users.min()) <= int(users.max()) < self.size[0]:
            raise InputError(f"users must be indices from 0 to {self.size[0] - 1}")
        return self.draw(users.to(self._positives.ptr).long(), count, seed).to(users.device)

    def draw(self, users: Tensor, count: int, seed: int | None = None) -> Tensor:
        """The same without checks, for users on the device of the positives."""
        (ptr, _), items = self._positives, self.size[1]
        if users.is_cpu:
            out = torch.empty(len(users), count, dtype=torch.long)
            _draw(*map(array, (*self._positives, users, out)), items, resolve_seed(seed))
            return out
        rng = None if seed is None else torch.Generator(users.device).manual_seed(seed)
        users, shape = users[:, None], (len(users), count)
        first, others = ptr[users], items - self._positives.lengths[users]
        rank = torch.randint(1 << 62, shape, generator=rng, device=users.device) % others.clamp(
            min=1
        )
        passed = torch.searchsorted(self._others_below, users * (items + 1) + rank, right=True)
        return (rank + passed - first).where(others > 0, -1)

    @cached_property
    def _others_below(self) -> Tensor:
        """Ascending keys of each positive's user, and of how many other items lie below it."""
        rows = self._positives
        return rows.owners() * (self.size[1] + 1) + rows.columns - rows.places()


@kernel
def _draw(
    ptr: np.ndarray,
    positives: np.ndarray,
    users: np.ndarray,
    out: np.ndarray,
    items: int,
    seed: int,
) -> None:
    state = np.zeros(1, np.uint64)
    restart(state, seed, 0)
    for row, user in enumerate(users):
        first, degree = ptr[user], ptr[user + 1] - ptr[user]
        for column in range(out.shape[1]):
            rank = below(state, items - degree)
            # positives[first + j] - j other items lie below the j-th positive.
            passed, left = 0, degree
            while left > 0:
                half = left // 2
                beyond = positives[first + passed + half] - (passed + half) <= rank
                passed += beyond * (left - half)
                left = half
            out[row, column] = rank + passed if degree < items else -1
