from functools import partial

import numpy as np
from torch_geometric.data import HeteroData

from graphrec.ops.jit import kernel
from graphrec.ops.random import below, restart
from graphrec.samplers.walk import Walker, WalkSampler, bridged_network


class DeepWalk(WalkSampler):
    """Uniform random walks over the network of :class:`VDWalk`.

    Perozzi, Al-Rfou and Skiena, 2014, "DeepWalk: Online Learning of Social Representations".

    Items are bridges here too, so a walk records users only.

    Args:
        walks: The number of walks from each start.
        length: The number of nodes in a walk, its start included.

    Shapes:
        - output: ``[starts * walks, length]`` node indices, padded with -1 after a dead end
    """

    def _walker(self, graph: HeteroData) -> Walker:
        return partial(_walk, *bridged_network(graph))


@kernel
def _walk(
    ptr: np.ndarray,
    neighbours: np.ndarray,
    users: int,
    out: np.ndarray,
    starts: np.ndarray,
    first_number: int,
    seed: int,
) -> None:
    state = np.zeros(1, np.uint64)
    for number, start in enumerate(starts):
        restart(state, seed, first_number + number)
        for walk in range(out.shape[1]):
            out[number, walk, 0] = node = start
            step = 1
            while step < out.shape[2] and ptr[2 * node + 2] > ptr[2 * node]:
                node = neighbours[ptr[2 * node] + below(state, ptr[2 * node + 2] - ptr[2 * node])]
                if node < users:
                    out[number, walk, step] = node
                    step += 1
