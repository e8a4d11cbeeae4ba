"""Approximate top lists from a faiss index."""

import os
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from graphrec.errors import InputError, optional
from graphrec.ops.csr import Csr
from graphrec.serving.scorers import Lists, Scorer

_PROBED_USERS, _PROBED_K = 500, 20
_MOST_EXTRA = 256  # results fetched to make up for excluded items


@dataclass(frozen=True)
class Index:
    """An inverted file over the items' vectors.

    Attributes:
        recall: The share of the exact top 20 that it finds, measured on 500 users.
    """

    scorer: Scorer
    queries: np.ndarray
    cells: Any
    recall: float = 0.0

    @classmethod
    def of(cls, scorer: Scorer, seen: Csr, recall: float) -> "Index":
        """Searches as few cells as give 500 other users that ``recall``."""
        faiss = _faiss()
        if not 0 < recall <= 1:
            raise InputError(f"recall must be above 0 and at most 1, not {recall!r}")
        if not (factors := scorer.factors()):
            raise InputError(f"an index needs a score that is a dot product, not {scorer.model}")
        keys = np.ascontiguousarray(factors[1])
        count = max(1, min(int(2 * len(keys) ** 0.5), len(keys) // 40))
        cells = faiss.index_factory(keys.shape[1], f"IVF{count},Flat", faiss.METRIC_INNER_PRODUCT)
        cells.cp.max_points_per_centroid, cells.cp.min_points_per_centroid = 64, 1
        cells.train(keys)
        cells.add(keys)
        index = cls(scorer, factors[0], cells)
        probed = np.linspace(0, len(index.queries) - 1, 2 * _PROBED_USERS, dtype=int)
        exact = scorer.top(probed, _PROBED_K, seen.select(probed))[1]

        def found(half: slice) -> float:
            lists = index.top(probed[half], _PROBED_K, seen.select(probed[half]))[1]
            return float((exact[half, :, None] == lists[:, None]).any(2).mean())

        while cells.nprobe < count and found(slice(0, None, 2)) < recall:
            cells.nprobe = min(count, cells.nprobe * 3 // 2 + 1)
        return replace(index, recall=found(slice(1, None, 2)))

    def top(self, users: np.ndarray, k: int, exclude: Csr | None) -> Lists:
        """As :meth:`Scorer.top`, which serves strangers and any list that comes out short."""
        k, is_known = min(k, self.cells.ntotal), self.scorer.knows_users(users)
        extra = min(int(exclude.lengths.max()), _MOST_EXTRA) if exclude and len(users) else 0
        scores, items = self.cells.search(self.queries[users * is_known], k + extra)
        is_out, row = items < 0, np.arange(len(users))[:, None]
        if exclude:
            is_out |= exclude.holds(row, items)
        first = row, is_out.argsort(kind="stable")[:, :k]
        scores, items = self.scorer.clipped(scores[first]), items[first]
        if len(again := np.flatnonzero(is_out[first].any(1) | ~is_known)):
            marks = exclude and exclude.select(again)
            scores[again], items[again] = self.scorer.top(users[again], k, marks)
        return scores, items


@cache
def _faiss() -> Any:
    faiss = optional("faiss", "ann")
    if sys.platform == "darwin" and "torch" in sys.modules and not _shares_openmp():
        raise InputError(
            "these builds of faiss and torch each bring their own OpenMP, and together they crash "
            "on macOS; install both from conda-forge, or index a loaded file without torch"
        )
    if hasattr(os, "register_at_fork"):  # a forked child would wait for its parent's threads
        os.register_at_fork(after_in_child=lambda: faiss.omp_set_num_threads(1))
    return faiss


def _shares_openmp() -> bool:
    """Asked of another process, because with two runtimes the question itself may abort."""
    probe = (
        "import faiss, threadpoolctl, torch; "
        "exit(sum(x['user_api'] == 'openmp' for x in threadpoolctl.threadpool_info()) > 1)"
    )
    return not subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode
