"""Compiling CPU kernels."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

# Reordering sums lets loops vectorise. Infinities and NaNs keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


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


def empty(*shape: int) -> Tensor:
    """Room for a kernel's float32 result, aligned to a cache line.

    NumPy asks the system for huge pages and torch does not. Touching small ones for the first time
    can cost more than the kernel.
    """
    room = np.empty(math.prod(shape) + 16, np.float32)
    return torch.from_numpy(room[-room.ctypes.data % 64 // 4 :][: len(room) - 16].reshape(shape))
