"""The learnt prior over the vectors of one side, users or items."""

import torch
from torch import Tensor

from graphrec.models.factorization.cold_start import quiet_degree
from graphrec.models.factorization.draws import cholesky, gamma, normal, wishart
from graphrec.ops import Adjacency, neighbour_sum

# In units of the ratings' standard deviation.
_BIAS_VARIANCE = 0.1
_FACTOR_VARIANCE = 0.1  # at 10 factors; the variance of a product does not grow with their number
_PRIOR_NODES = 60  # the belief in those variances weighs as much as this many nodes
_PLAIN = 2  # the features that come first: a constant and the log degree


class Prior:
    """A Gaussian whose mean is linear in a node's log degree and in who rated what.

    Args:
        ratings: Edges into this side's nodes.
        biases: 1 if a vector starts with a bias, and otherwise 0.
        full_covariance: Whether to learn a whole covariance, or one variance for all factors.
        pattern_rank: How many singular vectors of the who-rated-what matrix are features.
    """

    def __init__(
        self,
        ratings: Adjacency,
        biases: int,
        factors: int,
        full_covariance: bool,
        pattern_rank: int,
        rng: torch.Generator,
    ) -> None:
        self.biases, self.full_covariance, self.rng = biases, full_covariance, rng
        degree = ratings.degree
        self.rated = (degree > 0).float()[:, None]  # nodes with no rating say nothing of the prior
        self.count = float(self.rated.sum())
        # A node with no rating passes for a quiet one: a slope carried on to zero can overshoot.
        assumed = degree.where(degree > 0, quiet_degree(degree))
        log_degree = self._standardised(assumed.log1p()[:, None])
        pattern = self._standardised(_pattern(ratings, pattern_rank, rng)) * self.rated
        self.features = torch.cat([torch.ones_like(log_degree), log_degree, pattern], 1)
        self.gram = (self.features * self.rated).T @ self.features
        self.shrinkage = torch.full_like(self.gram[0], 10.0)
        self.shrinkage[0] = 1.0
        variance = [_BIAS_VARIANCE] * biases + [
            _FACTOR_VARIANCE * (10 / max(factors, 1)) ** 0.5
        ] * factors
        self.variance = degree.new_tensor(variance)
        self.precision = self.variance.reciprocal().diag()
        self.slopes = degree.new_zeros(len(self.gram), len(variance))

    def plain_mean(self) -> Tensor:
        """The part of the mean that a node has whatever it rated."""
        return self.features[:, :_PLAIN] @ self.slopes[:_PLAIN]

    def update(self, vectors: Tensor) -> Tensor:
        """Draw the slopes and :attr:`precision` given the nodes' vectors; return the new mean."""
        vectors = vectors * self.rated
        lower = cholesky((self.gram + self.shrinkage.diag()).double())
        spread = torch.linalg.solve_triangular(
            cholesky(self.precision),
            normal(self.rng, *self.slopes.shape),
            upper=False,
            left=False,
        )
        projected = torch.linalg.solve_triangular(
            lower, (self.features.T @ vectors).double(), upper=False
        )
        self.slopes = torch.linalg.solve_triangular(lower.T, projected + spread, upper=True).float()
        pattern = self.slopes[_PLAIN:]
        energy = (pattern @ self.precision * pattern).sum()
        if len(pattern):
            self.shrinkage[_PLAIN:] = gamma(self.rng, 1 + pattern.numel() / 2, 0.01 + energy / 2)

        mean = self.features @ self.slopes
        residual = vectors - mean * self.rated
        belief = _PRIOR_NODES + len(self.variance)
        scatter = residual.T @ residual + self.slopes.T * self.shrinkage @ self.slopes
        self._draw_precision(
            belief + self.count + len(self.gram), scatter + belief * self.variance.diag()
        )
        return mean

    def _draw_precision(self, freedom: float, scatter: Tensor) -> None:
        if self.full_covariance:
            self.precision = wishart(self.rng, freedom, scatter)
            return
        blocks = scatter.diag().tensor_split([self.biases])
        draws = [
            gamma(self.rng, freedom * len(block) / 2, block.sum() / 2).expand(len(block))
            for block in blocks
            if len(block)
        ]
        self.precision = torch.cat(draws).diag()

    def _standardised(self, features: Tensor) -> Tensor:
        """Centred over the rated nodes, and scaled by one number for all columns."""
        centred = features - (features * self.rated).sum(0) / self.count
        size = ((centred * self.rated).square().sum(0) / self.count).mean().sqrt()
        return centred * torch.where(size > 1e-4, 1 / size, 0)


def _pattern(ratings: Adjacency, rank: int, rng: torch.Generator) -> Tensor:
    """Each node's leading coordinates in the degree-scaled binary matrix, by subspace iteration."""
    if rank == 0:
        return ratings.degree.new_zeros(ratings.size[1], 0)
    scale = ratings.degree[ratings.target] ** -0.5 * ratings.flipped.degree[ratings.source] ** -0.25
    matrix = ratings.with_weight(scale)
    basis = normal(rng, ratings.size[0], rank + 8)
    for _ in range(4):
        basis = torch.linalg.qr(neighbour_sum(matrix.flipped, neighbour_sum(matrix, basis))).Q
    coordinates = neighbour_sum(matrix, basis)
    axes = torch.linalg.eigh((coordinates.T @ coordinates).double()).eigenvectors
    return coordinates @ axes[:, -rank:].float()
