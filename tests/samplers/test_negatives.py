import pytest
import torch
from scipy.stats import chisquare

from graphrec import InputError
from graphrec.samplers import NegativeSampler


def test_negatives_are_uniform_over_exactly_the_other_items():
    liked = torch.rand(25, 12) < torch.linspace(0, 0.7, 25)[:, None]
    pairs = liked.nonzero().T.repeat(1, 2).flip(1)  # repeated and unsorted
    drawn = NegativeSampler(pairs, (25, 12))(torch.arange(25), 3000, seed=0)
    for own, items in zip(liked, drawn, strict=True):
        counts = items.bincount(minlength=12)
        assert len(counts) == 12 and not counts[own].any()
        assert (~own).sum() == 1 or chisquare(counts[~own]).pvalue > 1e-4


def test_users_with_all_items_or_all_but_one():
    liked = torch.ones(2, 10).bool()
    liked[1, 6] = False
    sampler = NegativeSampler(liked.nonzero().T, (2, 10))
    assert sampler(torch.tensor([0, 1]), 2).tolist() == [[-1, -1], [6, 6]]
    with pytest.raises(InputError):
        sampler(torch.tensor([2]))
