"""Spreading kernels over threads.

Kernels are serial and release the GIL. numba's own ``parallel=True`` would kill forked loader
workers and change torch's thread count.
"""

import ctypes
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise

import numpy as np
import torch

# Less work than this many nanoseconds does not pay for waking a thread.
_WORK_PER_PIECE = 150_000
_lent_threads = ContextVar("lent_threads", default=0)

_openmp_parallel = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
_OpenMPTask = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_IMPORTED_BY = os.getpid()


@contextmanager
def threads_for_kernels() -> Iterator[None]:
    """Run torch on one thread, so that its sums do not depend on the count, and kernels on all."""
    threads = torch.get_num_threads()
    lent = _lent_threads.set(_lent_threads.get() or threads)
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        _lent_threads.reset(lent)


def spread[T](task: Callable[[int, int], T], rows: int | np.ndarray, cost: float) -> list[T]:
    """Run ``task(start, stop)`` over consecutive ranges of rows, on torch's number of threads.

    ``rows`` is a count, or a cumulative array such as CSR pointers, to balance ranges by.
    ``cost`` is the rough time of one unit of it, in nanoseconds. The ranges depend on the thread
    count, so a task's result for a row must not depend on its range.
    """
    count = len(rows) - 1 if isinstance(rows, np.ndarray) else rows
    units = int(rows[-1]) if isinstance(rows, np.ndarray) else rows
    threads = _lent_threads.get() or torch.get_num_threads()
    pieces = min(count, int(units * cost / _WORK_PER_PIECE), 4 * threads)
    if min(threads, pieces) <= 1:
        return [task(0, count)]
    cuts = np.arange(1, pieces) * units // pieces
    if isinstance(rows, np.ndarray):
        cuts = np.searchsorted(rows, cuts)
    # Threads take ranges as they come free, so one that wakes late holds nobody up.
    waiting = deque(enumerate(pairwise([0, *cuts.tolist(), count])))
    results: dict[int, T] = {}
    failures: list[BaseException] = []

    def work(_: object) -> None:
        try:
            while (piece := _next(waiting)) and not failures:
                results[piece[0]] = task(*piece[1])
        except BaseException as failure:  # also Ctrl-C, which cannot pass through OpenMP
            failures.append(failure)

    _on_threads(work, threads)
    if failures:
        raise failures[0]
    return [results[at] for at in range(pieces)]


def _next[T](waiting: deque[T]) -> T | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def _on_threads(work: Callable[[object], None], threads: int) -> None:
    """On torch's own threads where possible: idle, they spin on the cores that others would need.

    A forked child has none of its parent's threads, and OpenMP would wait for them for ever.
    """
    if _openmp_parallel is not None and os.getpid() == _IMPORTED_BY:
        _openmp_parallel(_OpenMPTask(work), None, threads, 0)
        return
    with ThreadPoolExecutor(threads) as pool:
        pool.map(work, range(threads))
