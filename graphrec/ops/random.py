"""Random numbers inside kernels: SplitMix64, with a stream for each row of work.

A row's stream depends on the seed and the row alone, so threads do not change any result.
"""

import numpy as np

from graphrec.ops.jit import kernel

_STEP = np.uint64(0x9E3779B97F4A7C15)


def resolve_seed(seed: int | None) -> int:
    """``seed``, or without one a draw from torch's generator."""
    if seed is not None:
        return int(seed) % 2**63
    import torch

    return int(torch.randint(2**62, ()))


@kernel
def _mix(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def restart(state: np.ndarray, seed: int, row: int) -> None:
    """Point ``state``, an array of one uint64, at the start of a row's stream."""
    state[0] = _mix(_mix(np.uint64(seed) + _STEP) + np.uint64(row))


@kernel
def below(state: np.ndarray, bound: int) -> np.int64:
    """A uniform integer in ``[0, bound)``, for a bound under 2**32."""
    state[0] += _STEP
    return np.int64(((_mix(state[0]) >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))


@kernel
def uniform(state: np.ndarray) -> np.float64:
    """A uniform number in ``[0, 1)``."""
    state[0] += _STEP
    return np.float64(_mix(state[0]) >> np.uint64(11)) * 2.0**-53
