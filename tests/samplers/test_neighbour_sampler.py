import multiprocessing

import pytest
import torch
from torch_geometric.loader import LinkLoader, NodeLoader
from torch_geometric.sampler import NegativeSampling

from graphrec.data import RATES, TRUSTS
from graphrec.samplers import NeighbourSampler
from graphrec.transforms import AddReverseEdges
from tests.helpers import by_hand


@pytest.fixture(scope="module")
def graph(parts):
    return AddReverseEdges()(parts[0])


def pairs(batch, kind, index=None):
    index = batch[kind].edge_index if index is None else index
    ends = (batch[node].n_id[end].tolist() for node, end in zip(kind[::2], index, strict=True))
    return list(zip(*ends, strict=True))


def loader(graph, fanouts, kind=RATES, **options):
    sampler = NeighbourSampler(graph, fanouts)
    return LinkLoader(sampler.graph, sampler, (kind, graph[kind].edge_index), **options)


@pytest.mark.parametrize("kind", [RATES, TRUSTS])
def test_edges_are_true_bounded_and_never_the_targets(graph, kind):
    batch = next(iter(loader(graph, [3, 2], kind, batch_size=64, shuffle=True, num_workers=1)))
    targets = pairs(batch, kind, batch[kind].edge_label_index)
    assert targets == [tuple(x) for x in graph[kind].edge_index[:, batch[kind].input_id].T.tolist()]
    for each in batch.edge_types:
        true = graph[each].edge_index[:, batch[each].e_id]
        assert pairs(batch, each) == [tuple(x) for x in true.T.tolist()]
        assert batch[each].edge_index[1].bincount(minlength=1).max() <= 3
        if each[::2] == kind[::2]:
            assert batch[each].num_edges and not set(pairs(batch, each)) & set(targets)
        if each[::2] == kind[::-2]:
            assert not {pair[::-1] for pair in pairs(batch, each)} & set(targets)
    assert torch.equal(batch[RATES].rating, graph[RATES].rating[batch[RATES].e_id])


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
@pytest.mark.filterwarnings("ignore:.*use of fork")  # which is what it tests
def test_loader_workers_give_the_same_batches_however_they_start(graph, method):
    def batches(**options):
        found = loader(graph, [-1], batch_size=100, **options)
        return [pairs(batch, RATES, batch[RATES].edge_index) for batch in found]

    assert batches(num_workers=1, multiprocessing_context=method, timeout=120) == batches()


def test_every_neighbour_is_drawn_equally_often():
    graph = by_hand(7, 1, rates=[[user, 0] for user in range(7)])
    nodes = ("item", torch.zeros(700).long())
    batches = NodeLoader(graph, NeighbourSampler(graph, [2]), nodes)
    counts = torch.cat([batch["user"].n_id for batch in batches]).bincount()
    assert counts.sum() == 1400 and counts.min() > 150


def test_only_strictly_earlier_edges_appear_at_every_hop():
    graph = by_hand(3, 3, rates=[[0, 0], [1, 0], [0, 1], [2, 0], [0, 2]])
    graph[RATES].time = torch.tensor([1, 2, 2, 3, 2])
    graph = AddReverseEdges()(graph)
    targets = (RATES, torch.tensor([[0, 0], [2, 2]]))
    sampler = NeighbourSampler(graph, [-1, -1, -1])
    moments = torch.tensor([2, 3])
    (batch,) = LinkLoader(graph, sampler, targets, edge_label_time=moments, batch_size=2)
    for kind in batch.edge_types:
        group = batch[kind[2]].batch[batch[kind].edge_index[1]]
        assert torch.equal(group, batch[kind[0]].batch[batch[kind].edge_index[0]])
        assert batch[kind].time[group == 0].tolist() == [1]
        assert sorted(batch[kind].time[group == 1].tolist()) == [1, 2, 2]


@pytest.mark.parametrize("timed", [False, True])
def test_negatives_in_both_modes(graph, timed):
    liked = {tuple(pair) for pair in graph[RATES].edge_index.T.tolist()}
    options = {"batch_size": 10, "edge_label_time": graph[RATES].time if timed else None}
    batch = next(iter(loader(graph, [2], neg_sampling=NegativeSampling("binary", 2), **options)))
    found = [pair in liked for pair in pairs(batch, RATES, batch[RATES].edge_label_index)]
    assert found == batch[RATES].edge_label.bool().tolist() == [True] * 10 + [False] * 20
    batch = next(iter(loader(graph, [2], neg_sampling=NegativeSampling("triplet", 3), **options)))
    user, item = batch["user"].src_index, batch["item"]
    assert set(pairs(batch, RATES, (user, item.dst_pos_index))) <= liked
    assert (
        not set(pairs(batch, RATES, (user.repeat_interleave(3), item.dst_neg_index.flatten())))
        & liked
    )
