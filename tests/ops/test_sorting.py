import pytest
import torch

from graphrec.ops.sorting import numbered, sort_stably


@pytest.mark.parametrize(
    ("low", "high"), [(5, 6), (-9, 9), (0, 2**13), (-(2**40), 2**40), (0, 2**62)]
)
@pytest.mark.parametrize("count", [0, 100, 70_000])
def test_the_same_as_torch(low, high, count):
    keys = torch.randint(low, high, (count, 2))
    torch.testing.assert_close(sort_stably(keys[:, 0]), tuple(keys[:, 0].sort(stable=True)))
    torch.testing.assert_close(numbered(keys), keys.unique(return_inverse=True))
