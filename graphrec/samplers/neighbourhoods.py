"""Sampling the edges that lead into some nodes, hop by hop."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from graphrec.data import EdgeType
from graphrec.ops import Adjacency
from graphrec.ops.rows import ranges
from graphrec.ops.sorting import numbered_as_met


class Neighbourhood(NamedTuple):
    """Some nodes of each type, the distinct seeds first, and edges between their places."""

    nodes: dict[str, Tensor]
    seeds: dict[str, Tensor]  # the place of each
    groups: dict[str, Tensor]  # of each node
    edge_index: dict[EdgeType, Tensor]
    positions: dict[EdgeType, Tensor]  # of the edges, in the whole graph

    def adjacency(self, edge_type: EdgeType) -> Adjacency:
        size = [len(self.nodes[kind]) for kind in edge_type[::2]]
        return Adjacency(self.edge_index[edge_type], size)


class Neighbourhoods:
    """Draws up to ``fanouts[h]`` edges of each type into every node first reached at hop ``h``.

    Args:
        edges: The edges of each type. A fanout of -1 takes all.
        times: Those of the edges, for the types that have them.
    """

    def __init__(
        self,
        edges: Mapping[EdgeType, Adjacency],
        fanouts: Sequence[int],
        times: Mapping[EdgeType, Tensor] | None = None,
    ) -> None:
        self.edges, self.fanouts = edges, fanouts
        self.span = max(1, *(count for each in edges.values() for count in each.size))
        self.timed = {kind: _by_time(edges[kind], time) for kind, time in (times or {}).items()}

    def __call__(
        self,
        seeds: Mapping[str, Tensor],
        hidden: Mapping[EdgeType, Tensor] | None = None,
        groups: Mapping[str, Tensor] | None = None,
        moments: Tensor | None = None,
    ) -> Neighbourhood:
        """``hidden`` pairs carry no message. Seeds in different ``groups`` share no node.

        Given a moment for each group, its edges are strictly earlier than that, at every hop.
        """
        # A key is a node within a group.
        empty = next(iter(seeds.values()))[:0]
        keys = {kind: empty for edge_type in self.edges for kind in edge_type[::2]}

        def reach(kind: str, new: Tensor) -> Tensor:
            keys[kind], places = numbered_as_met(torch.cat([keys.get(kind, empty), new]))
            return places[len(places) - len(new) :]

        places = {
            kind: reach(kind, nodes + (self.span * groups[kind] if groups else 0))
            for kind, nodes in seeds.items()
        }
        found = {edge_type: [empty.new_zeros(3, 0)] for edge_type in self.edges}
        expanded = dict.fromkeys(keys, 0)
        for fanout in self.fanouts:
            first, frontier = expanded, {kind: keys[kind][at:] for kind, at in expanded.items()}
            expanded = {kind: len(each) for kind, each in keys.items()}
            for edge_type, adjacency in self.edges.items():
                group, node = (
                    frontier[edge_type[2]] // self.span,
                    frontier[edge_type[2]] % self.span,
                )
                row, edge = self._draw(edge_type, node, fanout, moments, group)
                source = adjacency.source[edge]
                if hidden and edge_type in hidden:
                    hidden_keys = hidden[edge_type][0] * self.span + hidden[edge_type][1]
                    keep = ~torch.isin(source * self.span + node[row], hidden_keys)
                    row, edge, source = row[keep], edge[keep], source[keep]
                source = reach(edge_type[0], source + self.span * group[row])
                found[edge_type].append(torch.stack([source, first[edge_type[2]] + row, edge]))
        joined = {edge_type: torch.cat(parts, 1) for edge_type, parts in found.items()}
        return Neighbourhood(
            {kind: each % self.span for kind, each in keys.items()},
            places,
            {kind: each // self.span for kind, each in keys.items()},
            {edge_type: each[:2] for edge_type, each in joined.items()},
            {edge_type: each[2] for edge_type, each in joined.items()},
        )

    def _draw(
        self, edge_type: EdgeType, nodes: Tensor, fanout: int, moments: Tensor | None, group: Tensor
    ) -> tuple[Tensor, Tensor]:
        """For each edge drawn, the place of its target among ``nodes``, and its position."""
        ptr, order = self.edges[edge_type].rows.ptr, self.edges[edge_type].order
        stops = ptr[nodes + 1]
        if moments is not None and edge_type in self.timed:
            times, keys, order = self.timed[edge_type]
            earlier = torch.searchsorted(times, moments[group].to(times.dtype))
            stops = torch.searchsorted(keys, nodes * len(times) + earlier)
        entries = ranges(ptr[nodes], stops, None if fanout < 0 else fanout)
        return entries.owners(), order[entries.columns]


def _by_time(edges: Adjacency, time: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The distinct times, ascending keys of target and time, and the edge of each key."""
    times, rank = time.unique(return_inverse=True)
    keys, order = (edges.target * len(times) + rank).sort(stable=True)
    return times, keys, order
