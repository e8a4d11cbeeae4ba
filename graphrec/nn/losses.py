"""Ranking losses.

Each takes the scores of positives ``[batch]`` and of their negatives ``[batch, negatives]``, and
gives the mean over the batch. A negative scored ``-inf`` is ignored.
"""

import torch
from torch import Tensor
from torch.nn.functional import softplus


def bpr_loss(positive: Tensor, negative: Tensor) -> Tensor:
    """``-log sigmoid(positive - negative)``, averaged over the negatives (Rendle et al., 2009)."""
    return softplus(negative - positive[:, None]).mean()


def logistic_loss(positive: Tensor, negative: Tensor) -> Tensor:
    """Binary cross-entropy on logits, summed over a positive and its negatives."""
    return (softplus(-positive) + softplus(negative).sum(1)).mean()


def hinge_loss(positive: Tensor, negative: Tensor) -> Tensor:
    """How far the positive is from leading by 1, averaged over the negatives."""
    return (1 + negative - positive[:, None]).relu().mean()


def softmax_loss(positive: Tensor, negative: Tensor) -> Tensor:
    """Cross-entropy of choosing the positive from among it and its negatives."""
    return (torch.cat([positive[:, None], negative], 1).logsumexp(1) - positive).mean()


def shared_softmax_loss(
    positive: Tensor, logits: Tensor, row: Tensor, expected: Tensor | None = None
) -> Tensor:
    """A softmax over all items, with one row of logits for each user however many likes they have.

    Args:
        positive: The score of each like, ``[batch]``.
        logits: ``[users, items]``, for all items or for a sample that the batch shares.
        row: The user of each like, as a row of ``logits``.
        expected: For a sample, how often each of its items was expected in it (log-Q correction).
    """
    if expected is None:
        return (logits.logsumexp(1)[row] - positive).mean()
    return softplus((logits - expected.log()).logsumexp(1)[row] - positive).mean()
