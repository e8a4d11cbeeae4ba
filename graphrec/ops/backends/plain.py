"""PyG's own utilities: the reference, and the path for any other device or type.

They build edges-by-width tensors, and use torch-scatter where it is installed.
"""

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from graphrec.ops.adjacency import Adjacency


def _wide(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _reduce(adjacency: Adjacency, values: Tensor, how: str = "sum") -> Tensor:
    return scatter(values.detach(), adjacency.target, 0, adjacency.size[1], how)


def gather(adjacency: Adjacency, x: Tensor, weight: Tensor | None) -> Tensor:
    messages = _wide(x)[adjacency.source]
    if weight is None and adjacency.weight is not None:
        weight = adjacency.weight[:, None]
    return _reduce(adjacency, messages if weight is None else messages * weight[..., None]).to(
        x.dtype
    )


def dot(adjacency: Adjacency, source: Tensor, target: Tensor) -> Tensor:
    products = _wide(source)[adjacency.source] * _wide(target)[adjacency.target]
    return products.sum(-1).to(source.dtype)


def add(adjacency: Adjacency, source: Tensor, target: Tensor) -> Tensor:
    return source[adjacency.source].add_(target[adjacency.target])


def softmax(adjacency: Adjacency, logits: Tensor) -> Tensor:
    highest = _reduce(adjacency, _wide(logits), "max").nan_to_num(neginf=0.0)
    shares = (logits - highest[adjacency.target]).exp()
    return (shares / _reduce(adjacency, shares).clamp(min=1)[adjacency.target]).to(logits.dtype)


def softmax_gradient(adjacency: Adjacency, shares: Tensor, grad: Tensor) -> Tensor:
    expected = _reduce(adjacency, _wide(shares) * grad)
    return (shares * (grad - expected[adjacency.target])).to(shares.dtype)
