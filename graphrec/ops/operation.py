"""What every operation over edges does first."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

import torch
from torch import Tensor

from graphrec.ops.traced import as_adjacency


def edge_operation[F: Callable[..., Tensor]](operation: F) -> F:
    """Make it traceable, and under autocast run it in float32: its inputs may be of mixed types."""

    @wraps(operation)
    def run(adjacency: Any, *values: Any, **named: Any) -> Tensor:
        adjacency, device = as_adjacency(adjacency), adjacency.device.type
        if not torch.is_autocast_enabled(device):
            return operation(adjacency, *values, **named)
        with torch.autocast(device, enabled=False):
            return operation(adjacency, *map(_wide, values), **{k: _wide(named[k]) for k in named})

    return cast(F, run)


def _wide(value: Any) -> Any:
    is_narrow = isinstance(value, Tensor) and value.dtype in (torch.bfloat16, torch.float16)
    return value.float() if is_narrow else value
