import networkx as nx
import numpy as np
import pytest
import torch
from scipy.stats import chisquare
from torch_geometric.data import HeteroData

from graphrec import InputError
from graphrec.data import RELATES
from graphrec.samplers import BiasedWalk

NETWORK = nx.Graph([(0, 1), (0, 2), (1, 2), (1, 3), (1, 4), (3, 4), (4, 5), (2, 2)])


@pytest.fixture
def graph():
    graph = HeteroData()
    graph["entity"].num_nodes = 7
    graph[RELATES].edge_index = torch.tensor([*NETWORK.edges, (1, 0)]).T
    return graph


def chances(path, gamma, steps):
    """Every way to go on from a path, with its exact probability."""
    if not steps:
        return {path: 1.0}
    near = {path[-2], *NETWORK[path[-2]]} if len(path) > 1 else ()
    weights = {node: gamma if node in near else 1 - gamma for node in NETWORK[path[-1]]}
    return {
        whole: chance * weight / sum(weights.values())
        for node, weight in weights.items()
        for whole, chance in chances((*path, node), gamma, steps - 1).items()
    }


@pytest.mark.parametrize("gamma", [0.2, 0.5, 0.9])
def test_whole_walks_have_their_exact_probabilities(graph, gamma):
    walks = BiasedWalk(60_000, 4, gamma)(graph, torch.tensor([0]), seed=0)
    paths, counts = np.unique(walks.numpy(), axis=0, return_counts=True)
    expected = chances((0,), gamma, 3)
    assert set(map(tuple, paths)) == set(expected)
    assert chisquare(counts, [60_000 * expected[tuple(path)] for path in paths]).pvalue > 0.001


def test_starts_and_dead_ends(graph):
    assert BiasedWalk(1, 2)(graph)[:, 0].tolist() == list(range(6))
    assert BiasedWalk(1, 3)(graph, torch.tensor([6])).tolist() == [[6, -1, -1]]
    with pytest.raises(InputError, match="entity indices"):
        BiasedWalk()(graph, torch.tensor([7]))
    with pytest.raises(InputError, match="gamma"):
        BiasedWalk(gamma=0)
