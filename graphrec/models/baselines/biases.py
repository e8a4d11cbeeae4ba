from typing import Literal

from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.models.factorization.base import Factorization
from graphrec.models.factorization.biased_mf import BiasedMF, norms_by_rating


class Biases(Factorization):
    r"""Biases alone, the baseline predictor of Koren (2008).

    .. math:: \hat r_{ui} = \mu + b_u + b_i

    Shapes: a graph in; ``"user"`` and ``"item"`` out, each ``[nodes, width]`` with the biases.
    """

    published = BiasedMF.published

    factors: Literal[0] = 0
    biases: Literal[True] = True
    epochs = 60
    pattern_rank = 0

    def norms(self, graph: HeteroData) -> Tensor:
        return norms_by_rating(self, graph)
