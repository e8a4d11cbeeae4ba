import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, logsigmoid

from graphrec import nn


def test_each_loss_is_its_formula():
    scores = torch.randn(8, 4)
    positive, negative, first = scores[:, 0], scores[:, 1:], torch.zeros(8).long()
    labels = torch.eye(4)[first]
    expected = {
        nn.bpr_loss: -logsigmoid(positive[:, None] - negative).mean(),
        nn.logistic_loss: 4 * binary_cross_entropy_with_logits(scores, labels),
        nn.softmax_loss: cross_entropy(scores, first),
    }
    for loss, value in expected.items():
        torch.testing.assert_close(loss(positive, negative), value)


@pytest.mark.parametrize("loss", [nn.bpr_loss, nn.logistic_loss, nn.softmax_loss])
def test_a_missing_negative_gives_a_finite_loss_and_gradient(loss):
    positive = torch.zeros(2, requires_grad=True)
    value = loss(positive, torch.tensor([[-torch.inf], [0.0]]))
    assert value.isfinite() and torch.autograd.grad(value, positive)[0].isfinite().all()


def test_shared_softmax_is_exact_over_all_items_and_close_over_a_skewed_sample():
    logits, row, liked = (
        torch.randn(3, 2000),
        torch.tensor([0, 2, 2, 1]),
        torch.tensor([5, 1, 9, 0]),
    )
    logits[:, :100] += 2
    exact = cross_entropy(logits[row], liked)
    torch.testing.assert_close(nn.shared_softmax_loss(logits[row, liked], logits, row), exact)
    chance = (1.0 + 20 * (torch.arange(2000) < 100)) / 4000
    sample = chance.multinomial(1500, replacement=True)
    near = nn.shared_softmax_loss(logits[row, liked], logits[:, sample], row, 1500 * chance[sample])
    assert abs(near - exact) < 0.08
