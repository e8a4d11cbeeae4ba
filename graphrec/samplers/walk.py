"""What all walks have in common."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data import LIKES, PSEUDO_SIMILAR, RATES, TRUSTS, EdgeType, edges
from graphrec.errors import InputError, require_count
from graphrec.ops import Rows
from graphrec.ops.jit import array
from graphrec.ops.random import resolve_seed
from graphrec.ops.threads import spread

# Fills ``out[start, walk, step]``, given the starts, the number of the first, and a seed.
Walker = Callable[[np.ndarray, np.ndarray, int, int], None]


@dataclass(frozen=True)
class WalkSampler:
    """Draws ``walks`` walks of ``length`` nodes from each start.

    Users are joined by ``pseudo_similar`` edges, or by ``trusts`` edges where the graph has none,
    and a walk follows their direction. Items are joined to users by ``likes``, or else ``rates``.

    Args:
        walks: The number of walks from each start.
        length: The number of nodes in a walk, its start included.

    Shapes:
        - output: ``[starts * walks, length]`` node indices, padded with -1 after a dead end
    """

    node_type: ClassVar[str] = "user"

    walks: int = 30
    length: int = 20

    def __post_init__(self) -> None:
        require_count("walks", self.walks)
        require_count("length", self.length)

    def __call__(
        self, graph: HeteroData, start: Tensor | None = None, seed: int | None = None
    ) -> Tensor:
        """``[starts * walks, length]`` node indices, padded with -1 after a dead end.

        Args:
            graph: The graph to walk on.
            start: The nodes to start from. By default every node with an outgoing edge.
            seed: Of the walks. By default it is drawn from torch's generator.
        """
        return torch.cat(list(self.stream(graph, start, seed)))

    def stream(
        self,
        graph: HeteroData,
        start: Tensor | None = None,
        seed: int | None = None,
        starts_at_once: int = 1 << 14,
    ) -> Iterator[Tensor]:
        """The same walks, a block at a time."""
        start = self.starts(graph) if start is None else torch.as_tensor(start).flatten()
        if self.node_type not in graph.node_types:
            raise InputError(f"the graph has no {self.node_type} to walk from")
        count = graph[self.node_type].num_nodes
        if len(start) and (start.is_floating_point() or start.min() < 0 or start.max() >= count):
            raise InputError(f"start must hold {self.node_type} indices from 0 to {count - 1}")
        walker, seed = self._walker(graph), resolve_seed(seed)
        for number, block in enumerate(start.long().split(starts_at_once)):
            out = torch.full((len(block), self.walks, self.length), -1)
            task = partial(_fill, walker, array(out), array(block), number * starts_at_once, seed)
            spread(task, len(block), cost=30 * self.walks * self.length)
            yield out.view(-1, self.length)

    def starts(self, graph: HeteroData) -> Tensor:
        """The users who have somewhere to go."""
        leaving = [edges(graph, kind)[0] for kind in (user_edge_type(graph), item_edge_type(graph))]
        return torch.cat(leaving).cpu().bincount().nonzero().flatten()

    def _walker(self, graph: HeteroData) -> Walker:
        raise NotImplementedError


def _fill(
    walker: Walker, out: np.ndarray, starts: np.ndarray, first: int, seed: int, low: int, high: int
) -> None:
    walker(out[low:high], starts[low:high], first + low, seed)


def user_edge_type(graph: HeteroData) -> EdgeType:
    return PSEUDO_SIMILAR if PSEUDO_SIMILAR in graph.edge_types else TRUSTS


def item_edge_type(graph: HeteroData) -> EdgeType:
    return LIKES if LIKES in graph.edge_types else RATES


def bridged_network(graph: HeteroData) -> tuple[np.ndarray, np.ndarray, int]:
    """CSR pointers and neighbours, and the number of users ``n``. Item ``i`` is node ``n + i``.

    Row ``2 v`` holds the users next to node ``v``, and row ``2 v + 1`` the items.
    """
    (user, friend), (rater, item) = (
        edges(graph, user_edge_type(graph)),
        edges(graph, item_edge_type(graph)),
    )
    users = graph["user"].num_nodes
    nodes = users + (int(item.max()) + 1 if len(item) else 0)
    if any(len(end) and (end.min() < 0 or end.max() >= users) for end in (user, friend, rater)):
        raise InputError(f"an edge names a user outside 0 to {users - 1}")
    rows = torch.cat([2 * user, 2 * rater + 1, 2 * (users + item)])
    network = Rows.from_pairs(rows.cpu(), torch.cat([friend, users + item, rater]).cpu(), 2 * nodes)
    return array(network.ptr), array(network.columns.int()), users
