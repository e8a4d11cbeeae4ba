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

import logging
from functools import cache
from importlib import import_module
from types import ModuleType

import torch
from torch import Tensor

import graphrec.pyg  # noqa: F401
from graphrec.ops.adjacency import Adjacency
from graphrec.ops.backends import cpu, plain

_log = logging.getLogger(__name__)


def backend_for(tensor: Tensor) -> ModuleType:
    if tensor.is_cpu and tensor.dtype == torch.float32:
        return cpu
    if tensor.is_cuda and tensor.dtype != torch.float64:
        return _for_gpu(tensor.device)
    return plain


@cache
def _for_gpu(device: torch.device) -> ModuleType:
    """Triton, if it can run a kernel here: it needs a C compiler, Python's headers and a cache."""
    try:
        cuda = import_module("graphrec.ops.backends.cuda")
        node = torch.zeros(1, 1, 1, dtype=torch.float32, device=device)
        end = node.long().flatten()
        cuda.dot(Adjacency.of_indices(end, end, (1, 1)), node, node)
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # the compiler's, the linker's or the driver's
        cause = str(error).strip().partition("\n")[0]
        _log.warning("using PyG's slower GPU operations, since Triton cannot run: %s", cause)
        return plain
    return cuda
