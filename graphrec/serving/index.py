"""Approximate top lists from a faiss index."""

import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import torch
from torch import Tensor

from graphrec.errors import InputError, optional
from graphrec.ops import Rows
from graphrec.ops.jit import array
from graphrec.serving.scorer import Lists, Scorer

_PROBED_USERS, _PROBED_K = 500, 20
_MOST_EXTRA = 256  # results fetched to make up for excluded items


@dataclass(frozen=True)
class Index:
    """An inverted file over the items' vectors.

    Attributes:
        recall: The share of the exact top 20 that it finds, measured on 500 users.
    """

    scorer: Scorer
    queries: Tensor
    cells: Any
    recall: float = 0.0

    @classmethod
    def of(cls, scorer: Scorer, seen: Rows, recall: float) -> "Index":
        """Searches as few cells as give 500 other users that ``recall``."""
        faiss = optional("faiss", "ann")
        if sys.platform == "darwin" and not _shares_openmp():
            raise InputError(
                "these builds of faiss and torch each bring their own OpenMP, and together they "
                "crash on macOS; install both from conda-forge, or do without the index"
            )
        if not 0 < recall <= 1:
            raise InputError(f"recall must be above 0 and at most 1, not {recall!r}")
        if not (factors := scorer.factors()):
            raise InputError(f"an index needs a score that is a dot product, not {scorer.model!r}")
        keys = array(factors[1].float())
        count = max(1, min(int(2 * len(keys) ** 0.5), len(keys) // 40))
        cells = faiss.index_factory(keys.shape[1], f"IVF{count},Flat", faiss.METRIC_INNER_PRODUCT)
        cells.cp.max_points_per_centroid, cells.cp.min_points_per_centroid = 64, 1
        cells.train(keys)
        cells.add(keys)
        index = cls(scorer, factors[0].float().cpu(), cells)
        probed = torch.linspace(0, len(index.queries) - 1, 2 * _PROBED_USERS).long()
        exact = scorer.top(probed, _PROBED_K, seen.select(probed))[1]

        def found(half: slice) -> float:
            lists = index.top(probed[half], _PROBED_K, seen.select(probed[half]))[1]
            return float((exact[half, :, None] == lists[:, None]).any(2).float().mean())

        while cells.nprobe < count and found(slice(0, None, 2)) < recall:
            cells.nprobe = min(count, cells.nprobe * 3 // 2 + 1)
        return replace(index, recall=found(slice(1, None, 2)))

    def top(self, users: Tensor, k: int, exclude: Rows | None) -> Lists:
        """As :meth:`Scorer.top`, which serves strangers and any list that comes out short."""
        k, is_known = min(k, self.cells.ntotal), self.scorer.knows_users(users)
        extra = min(int(exclude.lengths.max()), _MOST_EXTRA) if exclude and len(users) else 0
        found = self.cells.search(array(self.queries[users * is_known]), k + extra)
        scores, items = map(torch.from_numpy, found)
        is_out = items < 0
        if exclude:
            is_out |= exclude.holds(torch.arange(len(users))[:, None], items)
        first = is_out.byte().argsort(stable=True)[:, :k]
        scores, items = self.scorer.clipped(scores.gather(1, first)), items.gather(1, first)
        if len(again := (is_out.gather(1, first).any(1) | ~is_known).nonzero().flatten()):
            marks = exclude and exclude.select(again)
            scores[again], items[again] = self.scorer.top(users[again], k, marks)
        return scores, items


@cache
def _shares_openmp() -> bool:
    """Asked of another process, because with two runtimes the question itself may abort."""
    probe = (
        "import faiss, threadpoolctl, torch; "
        "exit(sum(x['user_api'] == 'openmp' for x in threadpoolctl.threadpool_info()) > 1)"
    )
    return not subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode
