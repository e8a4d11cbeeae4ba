"""Quicker forms of two of torch's functions."""

import torch
from torch import Tensor
from torch.nn.functional import embedding


def table_rows(table: Tensor, index: Tensor, padding_idx: int | None = None) -> Tensor:
    """``table[index]``. A parameter gets a sparse gradient, which ``fit`` makes dense once a step.

    Each plain look-up would fill a whole table with zeros.
    """
    return embedding(index, table, padding_idx, sparse=table.is_leaf and table.numel() > 1 << 18)


def dropout(x: Tensor, share: float, training: bool = True) -> Tensor:
    """Dropout that takes four decisions from each random number."""
    if not (training and share):
        return x
    bits = torch.empty(-(-x.numel() // 4), dtype=torch.long, device=x.device).random_(
        -(2**63), None
    )
    draws = bits.view(torch.int16)[: x.numel()].view(x.shape)
    return x * (draws >= min(round(share * 2**16), 2**16 - 1) - 2**15).to(x.dtype).div_(1 - share)
