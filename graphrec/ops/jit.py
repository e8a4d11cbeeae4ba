"""Compiling CPU kernels."""

import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numba
import numpy as np
from numba.extending import register_jitable

if TYPE_CHECKING:
    from torch import Tensor

# Reordering sums lets loops vectorise. Infinities and NaNs keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
# The files whose compiled helpers are called from other files.
_SHARED = "jit lookup random selection simd paths/features paths/layout paths/steps"
SHARED_FILES = [Path(__file__).parent / f"{name}.py" for name in _SHARED.split()]
_SHARED_VERSION = zlib.crc32(b"".join(path.read_bytes() for path in SHARED_FILES))


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile ``function`` on first use, and keep the result on disk where that is possible."""
    # numba's cache watches only a kernel's own file, but it goes by the kernel's name.
    function.__qualname__ += f"_{_SHARED_VERSION:08x}"
    compiler = partial(numba.njit, nogil=True, fastmath=_FAST_MATH, error_model="numpy", **options)
    try:
        return compiler(cache=True)(function)
    except RuntimeError:  # no writable cache folder
        return compiler()(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a kernel's helper into its callers."""
    return kernel(function, inline="always")


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function for kernels alone. With no way in from Python, it compiles sooner."""
    return register_jitable(fastmath=_FAST_MATH, error_model="numpy")(function)


def constant(value: int) -> tuple[int, ...]:
    """Pass a small number as a tuple's length, which a kernel knows at compile time.

    Loops of that length are unrolled, at the price of one compilation for each value.
    """
    return (0,) * value


def array(tensor: "Tensor") -> np.ndarray:
    """A tensor as a contiguous array, without a copy where possible."""
    return tensor.detach().cpu().contiguous().numpy()
