"""The ways to take a normalised neighbour sum with PyG and torch, each set up once."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.utils import degree, sort_edge_index

Sum = Callable[[Tensor], Tensor]

KEPT_CSR = "torch CSR, transposed once"


class _Product(torch.autograd.Function):
    """Torch's own gradient transposes the matrix again in every step."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor, transposed: Tensor, x: Tensor) -> Tensor:
        ctx.transposed = transposed
        return matrix @ x

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, None, Tensor]:
        return None, None, ctx.transposed @ grad


def _narrow_csr(coo: Tensor) -> Tensor:
    """With 32-bit indices, which cuSPARSE and MKL are fastest on."""
    csr = coo.coalesce().to_sparse_csr()
    indices = csr.crow_indices().int(), csr.col_indices().int()
    return torch.sparse_csr_tensor(*indices, csr.values(), csr.shape)


def neighbour_sums(edge_index: Tensor, nodes: int) -> dict[str, Sum]:
    edge_index = sort_edge_index(edge_index, num_nodes=nodes, sort_by_row=False)
    source, target = (degree(end, nodes)[end] for end in edge_index)
    weight = (source * target).rsqrt()
    index = EdgeIndex(edge_index, sparse_size=(nodes, nodes), sort_order="col").fill_cache_()
    coo = torch.sparse_coo_tensor(edge_index.flip(0), weight, (nodes, nodes)).coalesce()
    csr = coo.to_sparse_csr()
    sums: dict[str, Sum] = {
        "PyG EdgeIndex.matmul": lambda x: index.matmul(x, weight, transpose=True),
        "torch CSR": lambda x: csr @ x,
        KEPT_CSR: partial(_Product.apply, _narrow_csr(coo), _narrow_csr(coo.T)),
        "torch COO": lambda x: torch.sparse.mm(coo, x),
    }
    if find_spec("torch_scatter"):
        from torch_scatter import segment_csr

        ptr = index.get_indptr()
        sums["torch-scatter"] = lambda x: segment_csr(x[edge_index[0]] * weight[:, None], ptr)
    return sums
