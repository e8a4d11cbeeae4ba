import pytest
import torch

import graphrec
from graphrec.models import CFKG
from graphrec.nn import functional
from graphrec.nn.functional import dropout


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_dropout_drops_its_share_in_every_column_and_keeps_the_mean(share):
    found = dropout(torch.ones(20_001, 4), share)
    assert (found == 0).float().mean(0).tolist() == pytest.approx([share] * 4, abs=0.012)
    assert found.max() == pytest.approx(1 / (1 - share))
    assert dropout(found, share, training=False) is found


def test_sparse_gradients_train_as_dense_ones_do(parts, monkeypatch):
    def table():
        return graphrec.fit(
            CFKG(factors=512, learning_rate=1e-3), parts[0], epochs=2
        ).model.inputs.table

    sparse = table()
    assert sparse.numel() > 1 << 18
    monkeypatch.setattr(functional, "embedding", lambda index, table, *_, sparse: table[index])
    torch.testing.assert_close(sparse, table(), atol=2e-4, rtol=0)
