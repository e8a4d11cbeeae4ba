from functools import partial

import numpy as np
from torch_geometric.data import HeteroData

from graphrec.ops.jit import inlined, kernel
from graphrec.ops.random import below, restart
from graphrec.samplers.walk import Walker, WalkSampler, bridged_network

_TRIES = 6


class VDWalk(WalkSampler):
    """The walk of ARMF, which makes the walks from one start differ.

    A step is uniform within the first of these that is not empty: unvisited users, unvisited
    items, visited users, visited items. Marks last over all the walks from one start. An item is
    a bridge: it is not recorded, and leads on to one of its users, unvisited ones first, and back
    to the user just left only if it has no other.

    A step costs constant expected time at a hub, whatever its degree.

    Args:
        walks: The number of walks from each start.
        length: The number of nodes in a walk, its start included.

    Shapes:
        - output: ``[starts * walks, length]`` node indices, padded with -1 after a dead end
    """

    def _walker(self, graph: HeteroData) -> Walker:
        return partial(_walk, *bridged_network(graph))


@inlined
def _unvisited(
    ptr: np.ndarray,
    neighbours: np.ndarray,
    row: int,
    visited: np.ndarray,
    exhausted: np.ndarray,
    stamp: int,
    state: np.ndarray,
) -> int:
    """A uniform unvisited neighbour, or -1. Guesses come first, then a count."""
    first, degree = ptr[row], ptr[row + 1] - ptr[row]
    found = -1
    if exhausted[row] != stamp:
        for _ in range(min(degree, _TRIES)):
            guess = neighbours[first + below(state, degree)]
            if visited[guess] != stamp:
                found = guess
                break
        if found < 0:
            left = 0
            for at in range(first, first + degree):
                left += visited[np.uint32(neighbours[at])] != stamp
            if left <= 1:
                exhausted[row] = stamp
            if left:
                at, skip = first - 1, below(state, left)
                while skip >= 0:
                    at += 1
                    skip -= visited[np.uint32(neighbours[at])] != stamp
                found = neighbours[at]
    return found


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
    # A mark is the number of its start, so nothing is ever cleared.
    visited, exhausted = np.zeros(len(ptr) // 2, np.int32), np.zeros(len(ptr), np.int32)
    state = np.zeros(1, np.uint64)
    for number, start in enumerate(starts):
        restart(state, seed, first_number + number)
        stamp = number + 1
        visited[start] = stamp
        for walk in range(out.shape[1]):
            out[number, walk, 0] = user = node = start
            step = 1
            while step < out.shape[2]:
                low, middle, high = ptr[2 * node], ptr[2 * node + 1], ptr[2 * node + 2]
                if low == high:
                    break
                chosen = -1
                for row in range(2 * node, 2 * node + 2):
                    if chosen < 0:
                        chosen = _unvisited(ptr, neighbours, row, visited, exhausted, stamp, state)
                if chosen < 0:
                    choices = (middle if middle > low else high) - low
                    chosen = neighbours[low + below(state, choices)]
                    while node >= users and chosen == user and choices > 1:
                        chosen = neighbours[low + below(state, choices)]
                node = chosen
                visited[node] = stamp
                if node < users:
                    out[number, walk, step] = user = node
                    step += 1
