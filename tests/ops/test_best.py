import os
import subprocess
import sys

import numpy as np
import pytest

from graphrec import InputError
from graphrec.ops import best_of_products, best_of_tiles


def marks(mask):
    return np.concatenate([[0], mask.sum(1).cumsum()]), mask.nonzero()[1]


def best_of(scores, k, excluded, demoted):
    options = {"exclude": marks(excluded), "demote": marks(demoted), "tile_shape": (2, 1000)}
    return best_of_tiles(lambda *at: scores[at], scores.shape, k, **options)


@pytest.mark.parametrize("k", [0, 1, 20, 700, 9000])
@pytest.mark.parametrize("width", [1, 37, 5003])
@pytest.mark.parametrize("levels", [1, 3, 10**6])
def test_few_rows_and_many_give_the_lists_of_a_stable_sort(k, width, levels):
    rng = np.random.default_rng(0)
    scores = (rng.integers(levels, size=(12, width)) - levels // 2).astype(np.float32)
    for odd in np.nan, np.inf, -np.inf, -0.0:
        scores[rng.random(scores.shape) < 0.002] = odd
    scores[1], scores[2] = np.sort(scores[1]), np.nan
    scores.flags.writeable = False
    excluded = rng.random(scores.shape) < np.linspace(0, 1, 12)[:, None]
    demoted = rng.random(scores.shape) < 0.3
    final = np.where(demoted, np.nextafter(scores, np.float32(-np.inf)), scores)
    final[excluded | np.isnan(final)] = -np.inf
    order = (-final).argsort(1, kind="stable")[:, :k]
    values = np.take_along_axis(final, order, 1)
    for rows in slice(0, 1), slice(1, 4), slice(9, 12), slice(0, 12):
        found = best_of(scores[rows], k, excluded[rows], demoted[rows])
        np.testing.assert_array_equal(found[0], values[rows], strict=True)
        np.testing.assert_array_equal(found[1], np.where(values > -np.inf, order, -1)[rows])


@pytest.mark.parametrize("rows", [0, 1, 3, 500])
def test_products_of_memory_mapped_arrays(rows, tmp_path):
    def mapped(name, array):
        np.save(tmp_path / f"{name}.npy", array)
        return np.load(tmp_path / f"{name}.npy", mmap_mode="r")

    rng = np.random.default_rng(0)
    queries, keys = (rng.integers(-5, 5, (n, 6)).astype(np.float32) for n in (rows, 900))
    excluded = rng.random((rows, 950)) < 0.2  # marks beyond the last key do no harm
    exclude = tuple(map(mapped, "pc", marks(excluded)))
    _, found = best_of_products(mapped("q", queries), mapped("k", keys), 7, exclude=exclude)
    expected = np.where(excluded[:, :900], np.inf, -queries @ keys.T).argsort(1, kind="stable")
    np.testing.assert_array_equal(found, expected[:, :7])


def test_marks_and_tiles_of_the_wrong_size_are_refused():
    ones = np.ones((20, 3), np.float32)
    with pytest.raises(InputError, match="each of 20 rows"):
        best_of_products(ones, ones, 2, exclude=marks(ones[:5] > 0))
    with pytest.raises(InputError, match="expected a tile"):
        best_of_tiles(lambda rows, columns: ones, (10, 3), 2)


def test_arrays_need_no_torch_and_a_few_rows_no_numba():
    script = """
import sys, numpy as np
from graphrec.ops import best_of_products
from graphrec.ops.threads import thread_count
keys = np.eye(800, dtype=np.float32)
for rows in 1, 4, 800:
    assert best_of_products(keys[:rows], keys, 1)[1].ravel().tolist() == list(range(rows))
    assert ("numba" in sys.modules) == (rows == 800)
assert "torch" not in sys.modules and thread_count() == 3
"""
    settings = os.environ | {"OMP_NUM_THREADS": "3"}
    subprocess.run([sys.executable, "-c", script], env=settings, check=True)
