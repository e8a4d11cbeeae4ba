"""The ranking models of implicit and Cornac."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch_geometric.data import HeteroData

from benchmarks.runner import timed
from graphrec.data import RATES

Fitted = tuple[Tensor, Tensor, float]  # user and item vectors, and the seconds of training


def matrix(graph: HeteroData) -> sparse.csr_matrix:
    pairs = graph[RATES].edge_index.numpy()
    shape = (graph["user"].num_nodes, graph["item"].num_nodes)
    return sparse.csr_matrix((np.ones(pairs.shape[1], np.float32), tuple(pairs)), shape)


def implicit_model(
    graph: HeteroData, epochs: int, factors: int = 64, **settings: float
) -> tuple[Any, float]:
    from implicit.cpu.als import AlternatingLeastSquares

    likes, threads = matrix(graph), torch.get_num_threads()
    with threadpool_limits(1, "blas"):  # as implicit asks
        model = AlternatingLeastSquares(
            factors, iterations=epochs, num_threads=threads, random_state=0, **settings
        )
        return model, timed(lambda: model.fit(likes, show_progress=False))[1]


def implicit_als(graph: HeteroData, epochs: int, **settings: Any) -> Fitted:
    model, seconds = implicit_model(graph, epochs, **settings)
    return torch.from_numpy(model.user_factors), torch.from_numpy(model.item_factors), seconds


def implicit_bpr(graph: HeteroData, epochs: int) -> None:
    from implicit.cpu.bpr import BayesianPersonalizedRanking

    model = BayesianPersonalizedRanking(64, iterations=epochs, num_threads=torch.get_num_threads())
    model.fit(matrix(graph), show_progress=False)


def implicit_top(user: Tensor, item: Tensor, seen: sparse.csr_matrix, k: int) -> np.ndarray:
    from implicit.cpu.als import AlternatingLeastSquares

    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(user.shape[1], num_threads=torch.get_num_threads())
    model.user_factors, model.item_factors = user.numpy(), item.numpy()
    return model.recommend(np.arange(len(user)), seen, N=k)[0]


def _cornac_data(graph: HeteroData) -> Any:
    from cornac.data import Dataset

    user, item = graph[RATES].edge_index.numpy()
    users, items = ({n: n for n in range(graph[kind].num_nodes)} for kind in ("user", "item"))
    return Dataset(len(users), len(items), users, items, (user, item, np.ones(len(user))))


def cornac_ease(graph: HeteroData) -> None:
    from cornac.models import EASE

    EASE(lamb=500, verbose=False).fit(_cornac_data(graph))


def cornac_bpr(graph: HeteroData, epochs: int, factors: int = 64, **settings: float) -> Fitted:
    """Without a seed, because with one Cornac keeps to a single thread."""
    from cornac.models import BPR

    data = _cornac_data(graph)
    _ = data.matrix  # built once and kept, so that it is not timed
    model = BPR(k=factors, max_iter=epochs, num_threads=torch.get_num_threads(), **settings)
    _, seconds = timed(lambda: model.fit(data))
    vectors = (
        np.column_stack([model.u_factors, np.ones(data.num_users)]),
        np.column_stack([model.i_factors, model.i_biases]),
    )
    return torch.from_numpy(vectors[0]).float(), torch.from_numpy(vectors[1]).float(), seconds
