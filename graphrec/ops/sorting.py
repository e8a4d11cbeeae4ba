"""Sorting whole numbers, on the CPU with NumPy's vectorised sort, which is quicker than torch's."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

import graphrec.torch_state  # noqa: F401 (makes forks safe)
from graphrec.ops.jit import array

_FEW = 4096


def sort_stably(keys: Tensor) -> tuple[Tensor, Tensor]:
    """``keys.sort(stable=True)``, for one dimension."""
    if keys.is_cpu and len(keys) > _FEW and keys.dtype == torch.long:
        low, high = (int(each) for each in keys.aminmax())
        key_bits, position_bits = (high - low).bit_length(), len(keys).bit_length()
        if key_bits + position_bits < 64:
            # Only the unstable sort is vectorised, so a key carries its position in its low bits.
            packed = array(keys) - low
            packed <<= position_bits
            packed |= np.arange(len(keys))
            packed.sort()
            order = packed & ((1 << position_bits) - 1)
            packed >>= position_bits
            packed += low
            return torch.from_numpy(packed), torch.from_numpy(order)
    values, positions = keys.sort(stable=True)
    return values, positions


def sorted_distinct(keys: Tensor) -> Tensor:
    """``keys.unique()``."""
    if not keys.is_cpu:
        return keys.unique()
    return torch.from_numpy(np.sort(array(keys), axis=None)).unique_consecutive()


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


def numbered_as_met(keys: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct keys in the order of their first appearance, and each key's place there."""
    if keys.is_cpu:
        places, distinct = pd.factorize(keys.numpy())
        return torch.from_numpy(distinct), torch.from_numpy(places)
    ascending, places = keys.unique(return_inverse=True)
    positions = torch.arange(len(keys), device=keys.device)
    order = torch.full_like(ascending, len(keys)).scatter_reduce_(0, places, positions, "amin")
    order = order.argsort()
    return ascending[order], order.argsort()[places]
