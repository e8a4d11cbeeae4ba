"""Stochastic gradient descent on the BPR loss, one like at a time."""

import numpy as np
from torch import Tensor

import graphrec.torch_state  # noqa: F401 (makes forks safe)
from graphrec.ops.jit import array, constant, kernel
from graphrec.ops.simd import SIMD_WIDTH, exp, fill, lesser, load, store, total


def bpr_steps(
    user: Tensor, item: Tensor, triples: Tensor, learning_rate: float, regularization: float
) -> None:
    """Update two CPU tables in place, with a step for each row of ``triples`` in turn.

    Args:
        user, item: float32, contiguous, and a multiple of 16 wide.
        triples: Valid indices ``(user, liked item, *other items)``, with up to 16 others, whose
            losses are averaged. A row whose others are -1 is skipped.
    """
    rates = np.float32(learning_rate), np.float32(regularization)
    _steps(array(user), array(item), array(triples), *rates, constant(user.shape[1] // SIMD_WIDTH))


@kernel
def _steps(
    users: np.ndarray,
    items: np.ndarray,
    triples: np.ndarray,
    rate: np.float32,
    regularization: np.float32,
    registers: tuple[int, ...],
) -> None:
    width, others = len(registers) * SIMD_WIDTH, triples.shape[1] - 2
    margins = np.zeros(SIMD_WIDTH, np.float32)
    decay, other_decay = rate * regularization, rate * regularization / np.float32(others)
    for row in range(len(triples)):
        user, positive = triples[row, 0], triples[row, 1]
        if triples[row, 2] < 0:
            continue
        for n in range(others):
            margin = fill(0)
            for j in range(0, width, SIMD_WIDTH):
                gap = load(items, (positive, j)) - load(items, (triples[row, 2 + n], j))
                margin += load(users, (user, j)) * gap
            margins[n] = total(margin)
        odds = exp(lesser(load(margins, (0,)), fill(30)))
        store(margins, (0,), fill(rate / np.float32(others)) / (fill(1) + odds))
        for j in range(0, width, SIMD_WIDTH):
            own, better = load(users, (user, j)), load(items, (positive, j))
            towards, steps = fill(0), fill(0)
            for n in range(others):
                at, step = (triples[row, 2 + n], j), fill(margins[n])
                worse = load(items, at)
                towards += step * (better - worse)
                steps += step
                store(items, at, worse - step * own - fill(other_decay) * worse)
            store(items, (positive, j), better + steps * own - fill(decay) * better)
            store(users, (user, j), own + towards - fill(decay) * own)
