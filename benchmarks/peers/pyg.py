"""The ways to take a normalised neighbour sum with PyG and torch, each set up once."""

from collections.abc import Callable
from importlib.util import find_spec

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import sort_edge_index

Sum = Callable[[Tensor], Tensor]


def neighbour_sums(edge_index: Tensor, nodes: int) -> dict[str, Sum]:
    edge_index = sort_edge_index(edge_index, num_nodes=nodes, sort_by_row=False)
    weight = gcn_norm(edge_index, num_nodes=nodes, add_self_loops=False)[1]
    index = EdgeIndex(edge_index, sparse_size=(nodes, nodes), sort_order="col").fill_cache_()
    coo = torch.sparse_coo_tensor(edge_index.flip(0), weight, (nodes, nodes)).coalesce()
    csr = coo.to_sparse_csr()
    sums: dict[str, Sum] = {
        "PyG EdgeIndex.matmul": lambda x: index.matmul(x, weight, transpose=True),
        "torch CSR": lambda x: csr @ x,
        "torch COO": lambda x: torch.sparse.mm(coo, x),
    }
    if find_spec("torch_scatter"):
        from torch_scatter import segment_csr

        ptr = index.get_indptr()
        sums["torch-scatter"] = lambda x: segment_csr(x[edge_index[0]] * weight[:, None], ptr)
    return sums
