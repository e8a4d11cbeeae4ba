import pytest
import torch

import graphrec
from graphrec.data import RATES
from graphrec.data.events import merge_repeats
from graphrec.models import GCMC, KGCMC, MAGN, MAMF, LightGCN
from graphrec.training import Batches
from graphrec.training.optimizer import Optimizer
from tests.helpers import graph_of


@pytest.mark.parametrize("cls", [LightGCN, MAGN, MAMF, GCMC, KGCMC])
def test_sampled_neighbourhoods_train_as_well_as_the_whole_graph(cls, parts):
    sampled, whole = (
        graphrec.fit(cls(sample_from=size), parts[0], valid=parts[1], epochs=12)
        for size in (1, 10**9)
    )
    assert [Batches(each.model, parts[0]).is_sampled for each in (sampled, whole)] == [True, False]
    assert sampled.history["ndcg@10"].max() > 0.9 * whole.history["ndcg@10"].max()


@pytest.mark.parametrize("cls", [LightGCN, MAGN, GCMC, KGCMC])
def test_with_every_neighbour_the_sample_is_exact(cls, parts):
    model, graph, states = cls(edge_dropout=0, fanouts=(999,)), merge_repeats(parts[0]), []
    model.setup(graph)
    for model.sample_from in 1, 10**9:
        states.append(model.eval()(Batches(model, graph).step(torch.arange(5))[0]))
    torch.testing.assert_close(*states)


def test_a_sparse_step_is_adam_on_the_rows_read_and_leaves_the_rest():
    graph = graph_of([(n, n % 50) for n in range(5000)])
    rows, moved = torch.tensor([3, 7, 3]), []
    for sparse in True, False:
        model = graphrec.fit(LightGCN(), graph, epochs=1).model
        before = model.inputs.table.detach().clone()
        updates = Optimizer(model, by_rows=sparse)
        for index in rows, rows, rows[:1]:
            graphrec.nn.functional.table_rows(model.inputs.table, index).square().sum().backward()
            updates.step()
        moved.append(model.inputs.table.detach() - before)
    torch.testing.assert_close(moved[0][3], moved[1][3])
    assert moved[0].any(1).nonzero().flatten().tolist() == [3, 7]
    assert not torch.allclose(moved[0][7], moved[1][7])  # dense Adam coasts on


def test_a_large_graph_takes_many_small_steps():
    graph = graph_of([(n, n) for n in range(1024)])
    graph[RATES].edge_index, model = graph[RATES].edge_index.repeat(1, 1024), LightGCN()
    model.setup(graph)
    counts = [len(Batches(model, graph).parts(None)) for model.sample_from in (10**9, 1)]
    assert counts == [12, 64]
