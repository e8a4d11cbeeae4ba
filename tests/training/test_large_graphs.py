import pytest
import torch

import graphrec
from graphrec.data import RATES
from graphrec.models import GCMC, KGCMC, MAGN, MAMF, Batch, LightGCN
from graphrec.training.updates import Updates
from tests.helpers import graph_of


@pytest.mark.parametrize("cls", [LightGCN, MAGN, MAMF, GCMC, KGCMC])
def test_sampled_neighbourhoods_train_as_well_as_the_whole_graph(cls, parts):
    sampled, whole = (
        graphrec.fit(cls(sample_from=size), parts[0], valid=parts[1], epochs=12)
        for size in (1, 10**9)
    )
    assert sampled.model.sparse and not whole.model.sparse
    assert sampled.history["ndcg@10"].max() > 0.9 * whole.history["ndcg@10"].max()


@pytest.mark.parametrize("cls", [LightGCN, GCMC])
def test_with_every_neighbour_the_sample_is_exact(cls, parts):
    model = graphrec.fit(cls(edge_dropout=0, fanouts=(999,)), parts[0], epochs=1).model
    user, item = model.positives[:, :5]
    batch, found = Batch(torch.arange(5), user, item, None), []
    for model.sparse in True, False:
        found.append(model.embed(user.unique(), item.unique(), batch))
    torch.testing.assert_close(*found)


def test_a_sparse_step_is_adam_on_the_rows_read_and_leaves_the_rest():
    graph = graph_of([(n, n % 50) for n in range(5000)])
    rows, moved = torch.tensor([3, 7, 3]), []
    for sparse in True, False:
        model = graphrec.fit(LightGCN(), graph, epochs=1).model
        model.sparse, before = sparse, model.table.detach().clone()
        updates = Updates(model)
        for index in rows, rows, rows[:1]:
            graphrec.nn.functional.table_rows(model.table, index).square().sum().backward()
            updates.step()
        moved.append(model.table.detach() - before)
    torch.testing.assert_close(moved[0][3], moved[1][3])
    assert moved[0].any(1).nonzero().flatten().tolist() == [3, 7]
    assert not torch.allclose(moved[0][7], moved[1][7])  # dense Adam coasts on


def test_a_large_graph_takes_many_small_steps():
    graph = graph_of([(0, 0)])
    graph[RATES].edge_index, model = torch.zeros(2, 1 << 20).long(), LightGCN()
    counts = [len(model.batches(graph, torch.Generator())) for model.sparse in (False, True)]
    assert counts == [12, 64]
