"""Spreading kernels over threads.

Kernels are serial and release the GIL, so they also run in forked loader workers, where one
compiled with ``parallel=True`` would end the process.
"""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from threading import Lock
from typing import Any

import numpy as np

# Less work than this many nanoseconds does not pay for waking a thread.
_WORK_PER_CHUNK = 150_000
_lent_threads = ContextVar("lent_threads", default=0)
_IMPORTED_BY = os.getpid()


def thread_count() -> int:
    """torch's count once it is loaded. Until then ``OMP_NUM_THREADS``, or the usable cores."""
    if lent := _lent_threads.get():
        return lent
    if of_torch := getattr(sys.modules.get("torch"), "get_num_threads", None):
        return of_torch()
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if asked.isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def threads_for_kernels() -> Iterator[None]:
    """Run torch on one thread, so that its sums do not depend on the count, and kernels on all."""
    import torch

    threads = torch.get_num_threads()
    lent = _lent_threads.set(thread_count())
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        _lent_threads.reset(lent)


def spread[T](task: Callable[[int, int], T], rows: int | np.ndarray, cost: float) -> list[T]:
    """Run ``task(start, stop)`` over consecutive ranges of rows, on :func:`thread_count` threads.

    ``rows`` is a count, or a cumulative array such as CSR pointers, to balance ranges by.
    ``cost`` is the rough time of one unit of it, in nanoseconds. The ranges depend on the thread
    count, so a task's result for a row must not depend on its range.
    """
    count = len(rows) - 1 if isinstance(rows, np.ndarray) else rows
    units = int(rows[-1]) if isinstance(rows, np.ndarray) else rows
    threads = thread_count()
    chunks = min(count, int(units * cost / _WORK_PER_CHUNK), 4 * threads)
    if min(threads, chunks) <= 1:
        return [task(0, count)]
    cuts = np.arange(1, chunks) * units // chunks
    if isinstance(rows, np.ndarray):
        cuts = np.searchsorted(rows, cuts)
    # Threads take ranges as they come free, so one that wakes late holds nobody up.
    waiting = deque(enumerate(pairwise([0, *cuts.tolist(), count])))
    results: dict[int, T] = {}
    failures: list[BaseException] = []

    def work() -> None:
        try:
            while (chunk := _next(waiting)) and not failures:
                results[chunk[0]] = task(*chunk[1])
        except BaseException as failure:  # also Ctrl-C, which cannot pass through OpenMP
            failures.append(failure)

    _on_threads(work, threads)
    if failures:
        raise failures[0]
    return [results[at] for at in range(chunks)]


def _on_threads(work: Callable[[], None], threads: int) -> None:
    """On torch's own threads if it has any, and otherwise on a pool. This thread works too."""
    # A forked child has none of its parent's threads, and numba would end it for asking for them.
    if "torch" in sys.modules and sys.platform == "linux" and os.getpid() == _IMPORTED_BY:
        from graphrec.ops import openmp

        if openmp.IS_USABLE:
            openmp.on_threads(work, threads)
            return
    helpers = []
    with suppress(RuntimeError):  # no thread starts once Python is exiting
        for _ in range(threads - 1):
            helpers.append(_pool().submit(work))
    work()
    wait([helper for helper in helpers if not helper.cancel()])


def _next[T](waiting: deque[T]) -> T | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


@cache
def _pool() -> ThreadPoolExecutor:
    """It starts a thread only when none is idle."""
    return ThreadPoolExecutor(os.cpu_count(), "graphrec")


class _SerialBlas:
    """Holds BLAS to one thread. NumPy's threads spin after a product, on cores that torch needs.

    The limit is the whole process's: the first thread in sets it, and the last lifts it.
    """

    def __init__(self) -> None:
        self.lock, self.users = Lock(), 0

    def __enter__(self) -> None:
        with self.lock:
            if not self.users:
                self.limit = _blas_libraries().limit(limits=1)
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self.limit.restore_original_limits()


@cache
def _blas_libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


SERIAL_BLAS = _SerialBlas()


def _after_fork() -> None:
    """A child has none of its parent's threads, one of which may have held the lock."""
    _pool.cache_clear()
    SERIAL_BLAS.lock = Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
