"""The random draws of the Gibbs sampler, on any device and from a given generator."""

import torch
from torch import Tensor


def normal(rng: torch.Generator, *shape: int) -> Tensor:
    return torch.randn(shape, generator=rng, device=rng.device)


def gamma(rng: torch.Generator, shape: Tensor | float, rate: Tensor) -> Tensor:
    """By the Wilson-Hilferty transform, which is close for the shapes of 10 and more used here."""
    cube_root = 1 - 1 / (9 * shape) + normal(rng, *rate.shape) / (9 * shape) ** 0.5
    return shape * cube_root.clamp(min=0.1) ** 3 / rate


def cholesky(matrix: Tensor) -> Tensor:
    """The lower factor. Failure gives NaN, since to raise an error would wait for a GPU."""
    lower, failed_at = torch.linalg.cholesky_ex(matrix)
    return lower.masked_fill(failed_at > 0, torch.nan)


def wishart(rng: torch.Generator, freedom: float, scatter: Tensor) -> Tensor:
    """A precision matrix with mean ``freedom * scatter.inverse()``, by Bartlett's method."""
    size = len(scatter)
    steps = torch.arange(size, device=rng.device)
    squares = gamma(rng, (freedom - steps) / 2, torch.full_like(steps, 0.5, dtype=torch.float))
    bartlett = normal(rng, size, size).tril(-1) + squares.sqrt().diag()
    root = torch.linalg.solve_triangular(cholesky(scatter).T, bartlett, upper=True)
    return root @ root.T
