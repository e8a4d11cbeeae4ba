"""Lists of candidates with their features, and which of them were hidden."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from graphrec.models.paths.hiding import Fold
from graphrec.serving.paths.engine import Engine

_LISTS_AT_ONCE = 512
_SAMPLED = 0.32  # of the candidates
_EMPTY = -1e4


class Examples(NamedTuple):
    """A row for each list. One with no hidden item among its candidates teaches nothing.

    A list keeps a sample of its candidates, in which those of a high first-stage score are the
    likelier. Each then stands for those left out (priority sampling; Duffield et al., 2007).
    """

    inputs: Tensor  # [lists, candidates, inputs], in 16 bits
    context: Tensor
    is_hit: Tensor
    log_weight: Tensor  # of how many candidates each stands for
    wanted: Tensor  # how many of the user's items were hidden
    users: Tensor

    @classmethod
    def of(cls, engine: Engine, fold: Fold, enough: int, rng: np.random.Generator) -> "Examples":
        histories, parts, count = fold.histories(engine.state), [], 0
        for start in range(0, histories.size, _LISTS_AT_ONCE):
            lists = np.arange(start, min(start + _LISTS_AT_ONCE, histories.size))
            items, first, _, inputs, context = engine.inputs(histories.select(lists))
            wanted = fold.wanted.select(lists)
            is_hit = wanted.holds(np.arange(len(lists))[:, None], items)
            rows = np.flatnonzero(is_hit.any(1))
            kept, log_weight = _sampled(first[rows].clip(0), is_hit[rows], rng)
            sample, users = (rows[:, None], kept), fold.users[lists[rows]]
            rest = context[rows], is_hit[sample], log_weight, wanted.lengths[rows], users
            parts.append(cls(torch.from_numpy(inputs[sample]).half(), *map(torch.from_numpy, rest)))
            if (count := count + len(rows)) >= enough:
                break
        return cls.joined(parts)

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    @property
    def size(self) -> int:
        return len(self.users)

    def select(self, lists: Tensor) -> "Examples":
        return Examples(*(part.index_select(0, lists) for part in self))

    def to(self, device: torch.device) -> "Examples":
        return Examples(*(part.to(device) for part in self))

    def loss(self, scores: Tensor) -> Tensor:
        """A softmax over each list. Users with many hidden items count only a little more."""
        logs = (scores + self.log_weight).log_softmax(1)
        return -((logs * self.is_hit).sum(1) * self.wanted**-0.7).mean()

    def ndcg(self, scores: Tensor, k: int = 10) -> Tensor:
        best = (
            scores.masked_fill(self.log_weight < 0, -torch.inf)
            .topk(min(k, scores.shape[1]))
            .indices
        )
        gains = torch.arange(2, best.shape[1] + 2, device=best.device).log2().reciprocal()
        ideal = gains.cumsum(0)[self.wanted.clamp(max=len(gains)) - 1]
        return (self.is_hit.gather(1, best) * gains).sum(1) / ideal


def _sampled(
    first: np.ndarray, is_hit: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The places kept in each list, and the log of their weights."""
    count = max(int(_SAMPLED * first.shape[1]), 64)
    chance = np.where(is_hit, 100 * first.max(1, keepdims=True), first)
    priority = np.pad(chance / rng.uniform(1e-9, 1, chance.shape), [(0, 0), (0, 1)])
    order = np.argsort(-priority, kind="stable")
    count = min(count, first.shape[1])
    threshold = np.take_along_axis(priority, order[:, count : count + 1], 1)
    chance = np.take_along_axis(chance, order[:, :count], 1)
    weight = (threshold / np.where(chance > 0, chance, 1)).clip(1)
    return order[:, :count], np.where(chance > 0, np.log(weight), _EMPTY).astype(np.float32)
