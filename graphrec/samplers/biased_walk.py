from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data import RELATES, edges
from graphrec.errors import InputError
from graphrec.ops import Adjacency, Rows
from graphrec.ops.jit import array, kernel
from graphrec.ops.lookup import row_holds
from graphrec.ops.random import below, restart, uniform
from graphrec.samplers.walk import Walker, WalkSampler


@dataclass(frozen=True)
class BiasedWalk(WalkSampler):
    """The walk of KGCMC over entities, along ``relates`` edges in either direction.

    The first step is uniform. After it a neighbour weighs ``gamma`` if it is the previous entity
    or next to it, and ``1 - gamma`` otherwise: node2vec with ``p = 1`` and
    ``q = gamma / (1 - gamma)``. Steps are drawn by rejection, so no table is built.

    Grover and Leskovec, 2016, "node2vec: Scalable Feature Learning for Networks".

    Args:
        walks: The number of walks from each start.
        length: The number of nodes in a walk, its start included.
        gamma: The weight of staying near. Below a half, walks explore outwards.

    Shapes:
        - output: ``[starts * walks, length]`` node indices, padded with -1 after a dead end
    """

    node_type: ClassVar = "entity"

    walks: int = 15
    length: int = 9
    gamma: float = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0.001 <= self.gamma <= 0.999:
            raise InputError(f"gamma must lie from 0.001 to 0.999, not {self.gamma}")

    def starts(self, graph: HeteroData) -> Tensor:
        return edges(graph, RELATES).flatten().cpu().bincount().nonzero().flatten()

    def _walker(self, graph: HeteroData) -> Walker:
        facts = Adjacency(edges(graph, RELATES).cpu(), graph["entity"].num_nodes)
        ends = torch.cat([facts.source, facts.target]), torch.cat([facts.target, facts.source])
        ptr, neighbours = Rows.from_pairs(*ends, facts.size[0])
        weights = np.array([self.gamma, 1 - self.gamma])
        return partial(_walk, array(ptr), array(neighbours.int()), *weights / weights.max())


@kernel
def _walk(
    ptr: np.ndarray,
    neighbours: np.ndarray,
    near: float,
    far: float,
    out: np.ndarray,
    starts: np.ndarray,
    first_number: int,
    seed: int,
) -> None:
    """``near`` and ``far`` are the chances of accepting a neighbour, the greater of them 1."""
    state = np.zeros(1, np.uint64)
    for number, start in enumerate(starts):
        restart(state, seed, first_number + number)
        for walk in range(out.shape[1]):
            out[number, walk, 0] = node = previous = start
            for step in range(1, out.shape[2]):
                first, degree = ptr[node], ptr[node + 1] - ptr[node]
                if degree == 0:
                    break
                while True:
                    chosen, draw = neighbours[first + below(state, degree)], uniform(state)
                    if step == 1 or degree == 1 or draw < min(near, far):
                        break
                    is_near = chosen == previous or row_holds(ptr, neighbours, previous, chosen)
                    if draw < (near if is_near else far):
                        break
                previous, node = node, chosen
                out[number, walk, step] = node
