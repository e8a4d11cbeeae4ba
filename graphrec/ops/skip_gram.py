"""Skip-gram with negative sampling (Mikolov et al., 2013) over walks."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

import graphrec.torch_state  # noqa: F401 (makes forks safe)
from graphrec.errors import InputError, require_count
from graphrec.ops.jit import array, constant, inlined, kernel
from graphrec.ops.random import below, resolve_seed, restart
from graphrec.ops.simd import SIMD_WIDTH, fill, greater, lesser, load, padded, store, total

_NOISE_SLOTS_PER_NODE = 8


class SkipGram:
    """Learns a vector for each node, such that nodes with like contexts get like vectors.

    Mikolov et al., 2013, "Distributed Representations of Words and Phrases and their
    Compositionality".

    The pairs in one window share their negatives, each weighted by the number of pairs. That has
    word2vec's expected gradient at a fraction of its dot products. Training runs on one thread,
    so that a seed repeats.

    Args:
        nodes: The number of nodes.
        width: The length of a vector.
        window: The farthest context position. As in word2vec, nearer ones are used more often.
        negatives: Noise nodes for each position, drawn by frequency to the power 0.75.
        learning_rate: The first step size. It falls linearly to zero.
        seed: Of every random draw. By default it is drawn from torch's generator.
    """

    def __init__(
        self,
        nodes: int,
        width: int = 32,
        *,
        window: int = 5,
        negatives: int = 5,
        learning_rate: float = 0.05,
        seed: int | None = None,
    ) -> None:
        for name, value in ("width", width), ("window", window), ("negatives", negatives):
            require_count(name, value)
        self.width, self.window, self.negatives = width, window, negatives
        self.learning_rate = learning_rate
        self._rng = np.random.default_rng(resolve_seed(seed))
        # torch aligns its storage to cache lines, which NumPy does not.
        self._centres, self._contexts = torch.zeros(2, nodes, padded(width)).numpy()
        self._centres[:, :width] = (self._rng.random((nodes, width), np.float32) * 2 - 1) / width

    @property
    def vectors(self) -> Tensor:
        """``[nodes, width]``: centre plus context, so that nodes which meet are also close."""
        return torch.from_numpy((self._centres + self._contexts)[:, : self.width].copy())

    def train(self, walks: Tensor, span: tuple[float, float] = (0.0, 1.0)) -> "SkipGram":
        """Make one pass, in random order, over ``[walks, length]`` nodes padded with -1.

        ``span`` is the part of all training that this pass is, when walks arrive in blocks.
        """
        tokens = array(walks.long())
        if tokens.ndim != 2 or not ((tokens >= -1) & (tokens < len(self._centres))).all():
            raise InputError(f"walks must be a matrix of -1 to {len(self._centres) - 1}")
        share = np.bincount(tokens.ravel() + 1)[1:] ** 0.75
        if share.any():
            slots = np.linspace(0, share.sum(), _NOISE_SLOTS_PER_NODE * len(share), endpoint=False)
            noise = share.cumsum().searchsorted(slots, side="right").astype(np.int32)
            rates = self.learning_rate * (1 - np.linspace(*span, len(tokens), endpoint=False))
            _train(
                tokens,
                self._rng.permutation(len(tokens)),
                rates.astype(np.float32),
                self._centres,
                self._contexts,
                noise,
                self.window,
                self.negatives,
                self._rng.integers(2**62),
                constant(self._centres.shape[1] // SIMD_WIDTH),
            )
        return self


@inlined
def _logistic(x: Any) -> Any:
    """The logistic function of each SIMD element to within 0.012, by a rational form of tanh."""
    half = lesser(greater(x * fill(0.5), fill(-3)), fill(3))
    square = half * half
    return fill(0.5) + half * (fill(27) + square) / (fill(54) + fill(18) * square)


@kernel
def _train(
    walks: np.ndarray,
    order: np.ndarray,
    rates: np.ndarray,
    centres: np.ndarray,
    contexts: np.ndarray,
    noise: np.ndarray,
    window: int,
    negatives: int,
    seed: int,
    registers: tuple[int, ...],
) -> None:
    length = walks.shape[1]
    state = np.zeros(1, np.uint64)
    restart(state, seed, 0)
    others = np.empty(2 * window + negatives, np.int64)
    chances = np.zeros(2 * window + negatives + SIMD_WIDTH, np.float32)
    for turn, walk in enumerate(order):
        for position in range(length):
            node = walks[walk, position]
            if node < 0:
                continue
            reach, pairs = 1 + below(state, window), 0
            for near in range(max(0, position - reach), min(length, position + reach + 1)):
                other = walks[walk, near]
                others[pairs] = other
                pairs += (other >= 0) & (other != node)
            if pairs == 0:
                continue
            count = pairs + negatives
            for at in range(pairs, count):
                others[at] = noise[below(state, len(noise))]
            # All the products come before any update, so that they overlap in the processor.
            for at in range(count):
                product = fill(0)
                for j in range(0, len(registers) * SIMD_WIDTH, SIMD_WIDTH):
                    product += load(centres, (node, j)) * load(contexts, (others[at], j))
                chances[at] = total(product)
            for at in range(0, count, SIMD_WIDTH):
                store(chances, (at,), _logistic(load(chances, (at,))))
            for at in range(pairs):
                chances[at] = rates[turn] * (np.float32(1) - chances[at])
            for at in range(pairs, count):
                chances[at] *= -rates[turn] * np.float32(pairs)
            for j in range(0, len(registers) * SIMD_WIDTH, SIMD_WIDTH):
                centre, change = load(centres, (node, j)), fill(0)
                for at in range(count):
                    context, step = load(contexts, (others[at], j)), fill(chances[at])
                    change += step * context
                    store(contexts, (others[at], j), context + step * centre)
                store(centres, (node, j), centre + change)
