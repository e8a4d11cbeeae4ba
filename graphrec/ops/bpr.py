"""Stochastic gradient descent on the BPR loss, one like at a time."""

import numpy as np
from torch import Tensor

import graphrec.torch_state  # noqa: F401 (makes forks safe)
from graphrec.ops.jit import array, constant, kernel
from graphrec.ops.lanes import LANES, exp, fill, lesser, load, store, total


def bpr_steps(
    user: Tensor, item: Tensor, contests: Tensor, learning_rate: float, regularization: float
) -> None:
    """Update two CPU tables in place, with a step for each row of ``contests`` in turn.

    Args:
        user, item: float32, contiguous, and a multiple of 16 wide.
        contests: Valid indices ``(user, liked item, *other items)``, with up to 16 others, whose
            losses are averaged. A row whose others are -1 is skipped.
    """
    rates = np.float32(learning_rate), np.float32(regularization)
    _steps(array(user), array(item), array(contests), *rates, constant(user.shape[1] // LANES))


@kernel
def _steps(
    users: np.ndarray,
    items: np.ndarray,
    contests: np.ndarray,
    rate: np.float32,
    regularization: np.float32,
    registers: tuple[int, ...],
) -> None:
    width, others = len(registers) * LANES, contests.shape[1] - 2
    margins = np.zeros(LANES, np.float32)
    decay, other_decay = rate * regularization, rate * regularization / np.float32(others)
    for row in range(len(contests)):
        user, liked = contests[row, 0], contests[row, 1]
        if contests[row, 2] < 0:
            continue
        for n in range(others):
            margin = fill(0)
            for j in range(0, width, LANES):
                gap = load(items, (liked, j)) - load(items, (contests[row, 2 + n], j))
                margin += load(users, (user, j)) * gap
            margins[n] = total(margin)
        odds = exp(lesser(load(margins, (0,)), fill(30)))
        store(margins, (0,), fill(rate / np.float32(others)) / (fill(1) + odds))
        for j in range(0, width, LANES):
            own, better = load(users, (user, j)), load(items, (liked, j))
            towards, steps = fill(0), fill(0)
            for n in range(others):
                at, step = (contests[row, 2 + n], j), fill(margins[n])
                worse = load(items, at)
                towards += step * (better - worse)
                steps += step
                store(items, at, worse - step * own - fill(other_decay) * worse)
            store(items, (liked, j), better + steps * own - fill(decay) * better)
            store(users, (user, j), own + towards - fill(decay) * own)
