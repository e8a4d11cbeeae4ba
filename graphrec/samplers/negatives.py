"""Items that a user has not interacted with."""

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
        positives = Adjacency(edge_index.cpu(), size)
        self.size = size
        self._positives = Rows.from_pairs(positives.source, positives.target, size[0])

    def __call__(self, users: Tensor, count: int = 1, seed: int | None = None) -> Tensor:
        """``[users, count]`` items, with replacement; -1 for a user who has every item."""
        require_count("count", count, least=0)
        if len(users) and not 0 <= int(users.min()) <= int(users.max()) < self.size[0]:
            raise InputError(f"users must be indices from 0 to {self.size[0] - 1}")
        out = torch.empty(len(users), count, dtype=torch.long)
        rows = map(array, (*self._positives, users.long(), out))
        _draw(*rows, self.size[1], resolve_seed(seed))
        return out.to(users.device)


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
