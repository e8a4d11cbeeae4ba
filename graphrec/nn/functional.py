"""Small functions that models share, and quicker or safer forms of some of torch's."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, normalize
from torch.nn.utils.rnn import PackedSequence

_FEW_LIKES = 5


def table_rows(table: Tensor, index: Tensor, padding_idx: int | None = None) -> Tensor:
    """``table[index]``. A parameter gets a sparse gradient, which ``fit`` makes dense once a step.

    Each plain look-up would fill a whole table with zeros.
    """
    is_sparse = table.is_leaf and table.numel() > 1 << 18
    if is_sparse and padding_idx is not None and not table.is_cpu:  # torch would count those rows
        return embedding(index, table, sparse=True) * (index != padding_idx)[..., None]
    return embedding(index, table, padding_idx, sparse=is_sparse)


def leaning(own: Tensor, other: Tensor, likes: Tensor, weight: float) -> Tensor:
    """A node's direction plus another, which counts for less as the node has more ``likes``.

    A learnt gate would shut, because in training a node's own vector knows its likes by heart.
    """
    share = weight * (_FEW_LIKES / (_FEW_LIKES + likes)).sqrt()
    return normalize(own) + share[:, None] * normalize(other)


def recurrent(layer: nn.RNNBase, inputs: Tensor | PackedSequence) -> Any:
    """``layer(inputs)`` outside autocast, which gives cuDNN float16, where gradients underflow."""
    with torch.autocast(layer.all_weights[0][0].device.type, enabled=False):
        return layer(inputs)


def dropout(x: Tensor, share: float, training: bool = True) -> Tensor:
    """Dropout that takes four decisions from each random number."""
    if not (training and share):
        return x
    bits = torch.empty(-(-x.numel() // 4), dtype=torch.long, device=x.device).random_(
        -(2**63), None
    )
    draws = bits.view(torch.int16)[: x.numel()].view(x.shape)
    return x * (draws >= min(round(share * 2**16), 2**16 - 1) - 2**15).to(x.dtype).div_(1 - share)
