"""Compiling CPU kernels and spreading them over threads.

Kernels are serial and release the GIL. numba's own ``parallel=True`` would kill forked loader
workers and change torch's thread count.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from itertools import pairwise
from typing import Any, TypeVar

import numba
import numpy as np
import torch
from torch import Tensor

T = TypeVar("T")

# Reordering sums lets loops vectorise. Infinities and NaNs keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
# Less work than this many nanoseconds does not pay for waking a thread.
_WORK_PER_PIECE = 300_000
_lent_threads = ContextVar("lent_threads", default=0)


def kernel(function: Callable[..., Any], inline: str = "never") -> Any:
    """Compile ``function`` on first use, and keep the result on disk where that is possible."""
    compiler = partial(
        numba.njit, nogil=True, fastmath=_FAST_MATH, error_model="numpy", inline=inline
    )
    try:
        return compiler(cache=True)(function)
    except RuntimeError:  # no writable cache folder
        return compiler()(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a kernel's helper into its callers."""
    return kernel(function, inline="always")


def constant(value: int) -> tuple[int, ...]:
    """Pass a small number as a tuple's length, which a kernel knows at compile time.

    Loops of that length are unrolled, at the price of one compilation for each value.
    """
    return (0,) * value


def array(tensor: Tensor) -> np.ndarray:
    """A tensor as a contiguous array, without a copy where possible."""
    return tensor.detach().cpu().contiguous().numpy()


@contextmanager
def threads_for_kernels() -> Iterator[None]:
    """Lend torch's threads to the kernels, for work whose torch steps are all small.

    torch's idle threads spin for milliseconds on the cores that a kernel then needs. Running
    torch on one thread also makes its sums independent of the thread count.
    """
    threads = torch.get_num_threads()
    lent = _lent_threads.set(_lent_threads.get() or threads)
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        _lent_threads.reset(lent)


def spread(task: Callable[[int, int], T], rows: int | np.ndarray, cost: float) -> list[T]:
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

    def work() -> None:
        while True:
            try:
                at, bounds = waiting.popleft()
            except IndexError:
                return
            results[at] = task(*bounds)

    helpers = [_pool(os.getpid(), threads - 1).submit(work) for _ in range(threads - 1)]
    try:
        work()
    finally:
        waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[at] for at in range(pieces)]


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """Kept for each process, because a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(threads, "graphrec")
