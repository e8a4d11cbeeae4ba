"""Ranking losses, over the scores of positives and of their negatives."""

import torch
from torch import Tensor
from torch.nn.functional import softplus


def bpr_loss(positive: Tensor, negative: Tensor) -> Tensor:
    r"""The pairwise loss of Bayesian personalised ranking.

    Rendle et al., 2009, "BPR: Bayesian Personalized Ranking from Implicit Feedback".

    .. math:: -\frac{1}{K} \sum_k \log \sigma(p - n_k)

    Args:
        positive: The score of each positive, :math:`p`, ``[batch]``.
        negative: The scores of its :math:`K` negatives, :math:`n`, ``[batch, negatives]``. One of
            ``-inf`` adds nothing.

    Returns:
        The mean over the batch.
    """
    return softplus(negative - positive[:, None]).mean()


def logistic_loss(positive: Tensor, negative: Tensor) -> Tensor:
    r"""Binary cross-entropy on logits, summed over a positive and its negatives.

    .. math:: -\log \sigma(p) - \sum_k \log \sigma(-n_k)

    Args:
        positive: The score of each positive, :math:`p`, ``[batch]``.
        negative: The scores of its :math:`K` negatives, :math:`n`, ``[batch, negatives]``. One of
            ``-inf`` adds nothing.

    Returns:
        The mean over the batch.
    """
    return (softplus(-positive) + softplus(negative).sum(1)).mean()


def hinge_loss(positive: Tensor, negative: Tensor) -> Tensor:
    r"""The pairwise hinge loss, with a margin of 1.

    .. math:: \frac{1}{K} \sum_k \max(0, 1 - p + n_k)

    Args:
        positive: The score of each positive, :math:`p`, ``[batch]``.
        negative: The scores of its :math:`K` negatives, :math:`n`, ``[batch, negatives]``. One of
            ``-inf`` adds nothing.

    Returns:
        The mean over the batch.
    """
    return (1 + negative - positive[:, None]).relu().mean()


def softmax_loss(positive: Tensor, negative: Tensor) -> Tensor:
    r"""Sampled softmax: the cross-entropy of choosing the positive from among it and its negatives.

    .. math:: -\log \frac{\exp p}{\exp p + \sum_k \exp n_k}

    Args:
        positive: The score of each positive, :math:`p`, ``[batch]``.
        negative: The scores of its :math:`K` negatives, :math:`n`, ``[batch, negatives]``. One of
            ``-inf`` adds nothing.

    Returns:
        The mean over the batch.
    """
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

    Returns:
        The mean over the batch.
    """
    if expected is None:
        return (logits.logsumexp(1)[row] - positive).mean()
    return softplus((logits - expected.log()).logsumexp(1)[row] - positive).mean()
