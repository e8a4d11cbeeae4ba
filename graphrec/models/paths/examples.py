"""Lists of candidates with their features, and which of them were hidden."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from graphrec.models.paths.hiding import Fold
from graphrec.serving.paths.engine import Engine

_LISTS_AT_ONCE = 512


class Examples(NamedTuple):
    """A row for each list. One with no hidden item among its candidates teaches nothing."""

    inputs: Tensor  # [lists, candidates, inputs], in 16 bits
    context: Tensor
    is_hit: Tensor
    is_empty: Tensor
    wanted: Tensor  # how many of the user's items were hidden
    users: Tensor

    @classmethod
    def of(cls, engine: Engine, fold: Fold, enough: int) -> "Examples":
        histories, parts, count = fold.histories(engine.state), [], 0
        for start in range(0, histories.size, _LISTS_AT_ONCE):
            lists = np.arange(start, min(start + _LISTS_AT_ONCE, histories.size))
            items, _, _, inputs, context = engine.inputs(histories.select(lists))
            wanted = fold.wanted.select(lists)
            is_hit = wanted.holds(np.arange(len(lists))[:, None], items)
            rest = context, is_hit, items < 0, wanted.lengths, fold.users[lists]
            part = cls(torch.from_numpy(inputs).half(), *map(torch.from_numpy, rest))
            parts.append(part.select(part.is_hit.any(1).nonzero().flatten()))
            if (count := count + parts[-1].size) >= enough:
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
        logs = scores.masked_fill(self.is_empty, -1e4).log_softmax(1)
        return -((logs * self.is_hit).sum(1) * self.wanted**-0.7).mean()

    def ndcg(self, scores: Tensor, k: int = 10) -> Tensor:
        best = scores.masked_fill(self.is_empty, -torch.inf).topk(min(k, scores.shape[1])).indices
        gains = torch.arange(2, best.shape[1] + 2, device=best.device).log2().reciprocal()
        ideal = gains.cumsum(0)[self.wanted.clamp(max=len(gains)) - 1]
        return (self.is_hit.gather(1, best) * gains).sum(1) / ideal
