"""The leading singular vectors of a sparse matrix."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from graphrec.ops.rows import Rows


def right_singular_vectors(
    matrix: csr_array, rank: int, device: torch.device, rounds: int = 6
) -> tuple[Tensor, Tensor]:
    """``[columns, rank]`` vectors and their singular values, by randomised subspace iteration.

    A vector for which the matrix has no room is zero.
    """

    def times(one: csr_array) -> tuple[Rows, Tensor]:
        return Rows.of((one.indptr, one.indices), device), torch.tensor(one.data, device=device)

    (rows, weight), (columns, flipped) = times(matrix), times(matrix.T.tocsr())
    if is_wide := matrix.shape[0] < matrix.shape[1]:  # the shorter side is cheaper to orthogonalise
        rows, weight, columns, flipped = columns, flipped, rows, weight
    start = np.random.default_rng(0).random((min(matrix.shape), rank + rank // 8), np.float32)
    basis = torch.tensor(start - 0.5, device=device)
    shift = basis.new_zeros(())  # of the spectrum, which speeds convergence (Feng et al., 2024)
    for number in range(rounds):
        basis = columns.times(rows.times(basis, weight), flipped).addcmul_(basis, -shift)
        scales, axes = _axes(basis)
        shift = shift.maximum((shift + scales[-1].sqrt()) / 2) if number else shift
        basis = basis @ (axes * scales.where(scales > 0, torch.inf).rsqrt())
    other = rows.times(basis, weight)
    squares, axes = (part[..., :rank] for part in _axes(other))
    if is_wide:
        return other @ (axes * squares.where(squares > 0, torch.inf).rsqrt()), squares.sqrt()
    return basis @ (axes * (squares > 0)), squares.sqrt()


def _axes(x: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvalues of ``x.T @ x``, descending and without rounding noise, and their vectors."""
    values, vectors = (part.flip(-1).float() for part in torch.linalg.eigh((x.T @ x).double()))
    return values.where(values > 1e-6 * values[0], 0), vectors
