"""implicit's ALS and Cornac's BPR. Each gives user and item vectors, and its training seconds."""

import numpy as np
import torch
from scipy import sparse
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch_geometric.data import HeteroData

from benchmarks.runner import timed
from graphrec.data import RATES

Fitted = tuple[Tensor, Tensor, float]


def matrix(graph: HeteroData) -> sparse.csr_matrix:
    pairs = graph[RATES].edge_index.numpy()
    shape = (graph["user"].num_nodes, graph["item"].num_nodes)
    return sparse.csr_matrix((np.ones(pairs.shape[1], np.float32), tuple(pairs)), shape)


def implicit_als(graph: HeteroData, epochs: int, factors: int = 64, **settings: float) -> Fitted:
    from implicit.cpu.als import AlternatingLeastSquares

    likes = matrix(graph)
    with threadpool_limits(1, "blas"):  # as implicit asks
        model = AlternatingLeastSquares(
            factors,
            iterations=epochs,
            num_threads=torch.get_num_threads(),
            random_state=0,
            **settings,
        )
        _, seconds = timed(lambda: model.fit(likes, show_progress=False))
    return torch.from_numpy(model.user_factors), torch.from_numpy(model.item_factors), seconds


def implicit_top(user: Tensor, item: Tensor, seen: sparse.csr_matrix, k: int) -> np.ndarray:
    from implicit.cpu.als import AlternatingLeastSquares

    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(user.shape[1], num_threads=torch.get_num_threads())
    model.user_factors, model.item_factors = user.numpy(), item.numpy()
    return model.recommend(np.arange(len(user)), seen, N=k)[0]


def cornac_bpr(graph: HeteroData, epochs: int, factors: int = 64, **settings: float) -> Fitted:
    """Without a seed, because with one Cornac keeps to a single thread."""
    from cornac.data import Dataset
    from cornac.models import BPR

    user, item = graph[RATES].edge_index.numpy()
    users, items = ({n: n for n in range(graph[kind].num_nodes)} for kind in ("user", "item"))
    data = Dataset(len(users), len(items), users, items, (user, item, np.ones(len(user))))
    _ = data.matrix  # built once and kept, so that it is not timed
    model = BPR(k=factors, max_iter=epochs, num_threads=torch.get_num_threads(), **settings)
    _, seconds = timed(lambda: model.fit(data))
    vectors = (
        np.column_stack([model.u_factors, np.ones(len(users))]),
        np.column_stack([model.i_factors, model.i_biases]),
    )
    return torch.from_numpy(vectors[0]).float(), torch.from_numpy(vectors[1]).float(), seconds
