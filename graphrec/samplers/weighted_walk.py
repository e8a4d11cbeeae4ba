from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data import edges
from graphrec.ops import Adjacency
from graphrec.ops.jit import array, kernel
from graphrec.ops.random import below, restart, uniform
from graphrec.samplers.walk import Walker, WalkSampler, user_edge_type

_TRIES = 8


class WeightedWalk(WalkSampler):
    """The walk of CUNE, over users alone.

    Zhang et al., 2017, "Collaborative User Network Embedding for Social Recommender Systems".

    It steps to a neighbour that this walk has not visited, in proportion to the edge's
    ``weight``, and uniformly once it has visited them all.

    Args:
        walks: The number of walks from each start.
        length: The number of nodes in a walk, its start included.

    Shapes:
        - output: ``[starts * walks, length]`` node indices, padded with -1 after a dead end
    """

    def starts(self, graph: HeteroData) -> Tensor:
        return edges(graph, user_edge_type(graph))[0].cpu().bincount().nonzero().flatten()

    def _walker(self, graph: HeteroData) -> Walker:
        index = edges(graph, user_edge_type(graph)).cpu()
        leaving = Adjacency(index, graph["user"].num_nodes).flipped
        weight = graph[user_edge_type(graph)].get("weight") if len(leaving) else None
        weight = torch.ones(len(leaving)) if weight is None else weight.cpu()[leaving.order]
        reached = np.concatenate([[0], array(weight.double().cumsum(0))])
        return partial(_walk, array(leaving.rows.ptr), array(leaving.rows.columns), reached)


@kernel
def _walk(
    ptr: np.ndarray,
    neighbours: np.ndarray,
    reached: np.ndarray,
    out: np.ndarray,
    starts: np.ndarray,
    first_number: int,
    seed: int,
) -> None:
    """``reached[e]`` is the summed weight of all edges before ``e``."""
    visited, state, stamp = np.zeros(len(ptr), np.int64), np.zeros(1, np.uint64), 0
    for number, start in enumerate(starts):
        restart(state, seed, first_number + number)
        for walk in range(out.shape[1]):
            out[number, walk, 0] = user = start
            stamp += 1
            for step in range(1, out.shape[2]):
                visited[user] = stamp
                low, high = ptr[user], ptr[user + 1]
                if low == high:
                    break
                for _ in range(min(high - low, _TRIES)):
                    point = reached[low] + uniform(state) * (reached[high] - reached[low])
                    edge, end = low, high
                    while end - edge > 1:
                        middle = (edge + end) // 2
                        edge, end = (middle, end) if reached[middle] <= point else (edge, middle)
                    user = neighbours[edge]
                    if visited[user] != stamp:
                        break
                else:
                    user, passed = neighbours[low + below(state, high - low)], 0.0
                    for edge in range(low, high):  # a weighted reservoir of one
                        if visited[neighbours[edge]] != stamp:
                            passed += reached[edge + 1] - reached[edge]
                            if uniform(state) * passed < reached[edge + 1] - reached[edge]:
                                user = neighbours[edge]
                out[number, walk, step] = user
