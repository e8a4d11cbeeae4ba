"""Two names of :mod:`graphrec.ops.simd`, as the factorisation models import them."""

from graphrec.ops.simd import SIMD_WIDTH as LANES
from graphrec.ops.simd import padded

__all__ = ["LANES", "padded"]
