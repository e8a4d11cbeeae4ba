import numpy as np
import torch
from scipy import sparse
from torch_geometric.data import HeteroData
from torch_geometric.transforms import BaseTransform

from graphrec.data import RATES, SIMILAR, TRUSTS

_RATINGS_AT_ONCE = 1 << 22


class TrustSimilarity(BaseTransform):
    """Copies trust to ``similar`` edges that weigh ``(1 + Pearson) / 2`` over co-rated items.

    Ma et al., 2011, "Recommender Systems with Social Regularization".

    Where the correlation is undefined, the weight is a half.
    """

    def forward(self, graph: HeteroData) -> HeteroData:
        trust = graph[TRUSTS].edge_index
        rating = graph[RATES].rating.cpu().double().numpy()
        shape = (graph["user"].num_nodes, graph["item"].num_nodes)
        # Shifted above zero, which a sparse matrix would not keep; Pearson ignores a shift.
        entries = (rating - rating.min() + 1, tuple(graph[RATES].edge_index.cpu().numpy()))
        matrix, pairs = sparse.csr_array(entries, shape), trust.cpu().numpy()
        blocks = 1 + np.diff(matrix.indptr)[pairs].sum() // _RATINGS_AT_ONCE
        correlation = [_pearson(matrix[u], matrix[v]) for u, v in np.array_split(pairs, blocks, 1)]
        graph[SIMILAR].edge_index = trust
        weight = torch.from_numpy((1 + np.concatenate(correlation)) / 2)
        graph[SIMILAR].weight = weight.float().to(trust.device)
        return graph


def _pearson(left: sparse.csr_array, right: sparse.csr_array) -> np.ndarray:
    """The correlation of each pair of rows, over the columns that both have."""
    left, right = left * (right > 0), right * (left > 0)
    count = np.maximum((left > 0).sum(1), 1)

    def covariance(a: sparse.csr_array, b: sparse.csr_array) -> np.ndarray:
        return (a * b).sum(1) - a.sum(1) * b.sum(1) / count

    spreads = covariance(left, left), covariance(right, right)
    is_defined = (spreads[0] > 1e-9) & (spreads[1] > 1e-9)
    scale = np.sqrt(np.where(is_defined, spreads[0] * spreads[1], np.inf))
    return (covariance(left, right) / scale).clip(-1, 1)
