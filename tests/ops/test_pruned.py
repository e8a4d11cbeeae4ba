import numpy as np
import pytest
import torch
from scipy import sparse

from graphrec.ops.csr import Csr
from graphrec.ops.pruned import pruned_product, strongest, successors
from graphrec.ops.svd import right_singular_vectors


def random_matrix(*shape, seed=0):
    return sparse.random_array(shape, density=0.2, format="csr", dtype=np.float32, rng=seed)


def highest(dense, keep):
    return np.where(dense >= np.sort(dense)[:, -min(keep, dense.shape[1]), None], dense, 0)


@pytest.mark.parametrize("keep", [1, 7, 1000])
@pytest.mark.parametrize("diagonal", [True, False])
def test_a_pruned_product_is_the_top_of_the_whole(keep, diagonal):
    left, right = random_matrix(60, 30), random_matrix(30, 60, seed=1)
    whole = (left @ right).toarray() * (1 if diagonal else 1 - np.eye(60))
    found = pruned_product(left, right, keep, diagonal)
    np.testing.assert_allclose(found.toarray(), highest(whole, keep), rtol=1e-5)
    assert (found.data > 0).all()


def test_ties_fill_a_row_and_no_more():
    assert strongest(sparse.csr_array(np.ones((2, 9), np.float32)), 4).indptr.tolist() == [0, 4, 8]


def test_the_thread_count_changes_nothing(threads):
    left, found = random_matrix(2000, 300), []
    for count in 1, 3:
        threads(count)
        found.append(pruned_product(left, left.T.tocsr(), 10))
    assert (found[0] != found[1]).nnz == 0


def test_successors_stay_within_a_sequence():
    sequences = Csr(np.array([0, 3, 5]), np.array([0, 1, 2, 0, 2]))
    found = successors(sequences, np.array([1, 0.5]), np.array([1, 1, 10]), keep=5)
    assert found.toarray().tolist() == [[0, 1, 15], [0, 0, 10], [0, 0, 0]]


@pytest.mark.parametrize("shape", [(200, 90), (90, 200)])
def test_singular_vectors_are_those_of_the_exact_decomposition(shape):
    matrix = sparse.csr_array(random_matrix(shape[0], 8) @ random_matrix(8, shape[1], seed=1))
    vectors, values = right_singular_vectors(matrix, 16, torch.device("cpu"))
    _, exact, right = np.linalg.svd(matrix.toarray())
    np.testing.assert_allclose(values, exact[:16], atol=1e-3)
    np.testing.assert_allclose(vectors @ vectors.T, right[:8].T @ right[:8], atol=1e-3)
