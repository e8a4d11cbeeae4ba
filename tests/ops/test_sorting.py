import numpy as np
import pyarrow as pa
import pytest
import torch

from graphrec.ops.sorting import numbered, sort_stably
from graphrec.ops.strings import factorize_strings


@pytest.mark.parametrize(
    ("low", "high"), [(5, 6), (-9, 9), (0, 2**13), (-(2**40), 2**40), (0, 2**62)]
)
@pytest.mark.parametrize("count", [0, 100, 70_000])
def test_the_same_as_torch(low, high, count):
    keys = torch.randint(low, high, (count, 2))
    torch.testing.assert_close(sort_stably(keys[:, 0]), tuple(keys[:, 0].sort(stable=True)))
    torch.testing.assert_close(numbered(keys), keys.unique(return_inverse=True))


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
def test_strings_are_numbered_as_arrow_numbers_them(kind):
    rng = np.random.default_rng(0)
    stems = ["", "\0", "é", "a" * 7, "a" * 15, "b" * 40]
    words = [stems[n % 6] + str(n // 6)[n % 2 :] for n in rng.integers(300_000, size=200_000)]
    array = pa.array(words, kind)
    column = pa.chunked_array([array[:5], array[5:5], pa.array([""], kind), array[5:]])
    codes, distinct = factorize_strings(column)
    expected = column.combine_chunks().dictionary_encode()
    assert np.array_equal(codes, expected.indices)
    assert distinct.to_pylist() == expected.dictionary.to_pylist()
