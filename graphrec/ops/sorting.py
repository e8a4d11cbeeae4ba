"""Sorting many whole numbers by their digits, which on the CPU beats comparing them."""

import numpy as np
import torch
from torch import Tensor

import graphrec.torch_state  # noqa: F401 (makes forks safe)
from graphrec.ops.jit import array, kernel

_FEW = 4096
_DIGIT = 12  # bits


def sort_stably(keys: Tensor) -> tuple[Tensor, Tensor]:
    """``keys.sort(stable=True)``, for one dimension."""
    if keys.is_cpu and len(keys) > _FEW and keys.dtype == torch.long:
        low, high = (int(each) for each in keys.aminmax())
        key_bits, position_bits = (high - low).bit_length(), len(keys).bit_length()
        if key_bits + position_bits < 64:
            found = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
            ordered, order = _radix_sort(array(keys), low, key_bits, position_bits, *found)
            return torch.from_numpy(ordered), torch.from_numpy(order)
    values, positions = keys.sort(stable=True)
    return values, positions


def sorted_distinct(keys: Tensor) -> Tensor:
    """``keys.unique()``."""
    return sort_stably(keys.flatten())[0].unique_consecutive()


def numbered(keys: Tensor) -> tuple[Tensor, Tensor]:
    """``keys.unique(return_inverse=True)``."""
    ordered, order = sort_stably(keys.flatten())
    distinct, number = ordered.unique_consecutive(return_inverse=True)
    return distinct, torch.empty_like(number).scatter_(0, order, number).view(keys.shape)


def taken(values: Tensor, order: Tensor) -> Tensor:
    """``values[..., order]`` without gradients, which NumPy does in a third of torch's time."""
    if not values.is_cpu:
        return values[..., order]
    return torch.from_numpy(values.numpy().take(order.numpy(), axis=-1))


@kernel
def _radix_sort(
    keys: np.ndarray,
    low: int,
    key_bits: int,
    position_bits: int,
    one: np.ndarray,
    other: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each key carries its position in its low bits."""
    passes = -(-key_bits // _DIGIT)
    digit = -(-key_bits // max(1, passes))
    mask, next_free = (1 << digit) - 1, np.zeros((passes, 1 << digit), np.int64)
    for at in range(len(keys)):
        one[at] = (keys[at] - low) << position_bits | at
        for step in range(passes):
            next_free[step, np.uint64((keys[at] - low) >> (step * digit) & mask)] += 1
    for step in range(passes):
        free, shift = np.cumsum(next_free[step]) - next_free[step], position_bits + step * digit
        for value in one:
            bucket = np.uint64(value >> shift & mask)
            other[np.uint64(free[bucket])] = value
            free[bucket] += 1
        one, other = other, one
    for at in range(len(keys)):
        one[at], other[at] = (one[at] >> position_bits) + low, one[at] & ((1 << position_bits) - 1)
    return one, other
