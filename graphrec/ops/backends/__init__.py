"""The primitives under message passing, once for each kind of device.

A backend is a module with these functions, none of which tracks gradients. Node values are
``[nodes, heads, width]`` and edge values ``[edges, heads]``, all of one type.

``gather(adjacency, x, weight)``
    Each target's sum of ``weight * x[source]``. Without ``weight``, the adjacency's own is used.
``dot(adjacency, source, target)``
    Each edge's dot product in each head.
``add(adjacency, source, target)``
    Each edge's sum of its two ends' ``[nodes, width]`` values.
``softmax(adjacency, logits)``
    Over each target's edges. A row with nothing but ``-inf`` gives zeros.
``softmax_gradient(adjacency, shares, grad)``
    The gradient of the logits, given the softmax and its gradient.
"""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

import torch
from torch import Tensor

import graphrec.pyg  # noqa: F401
from graphrec.ops.backends import cpu, plain

_HAS_TRITON = find_spec("triton") is not None


def backend_for(tensor: Tensor) -> ModuleType:
    if tensor.is_cpu and tensor.dtype == torch.float32:
        return cpu
    if tensor.is_cuda and tensor.dtype != torch.float64 and _HAS_TRITON:
        return import_module("graphrec.ops.backends.cuda")
    return plain
