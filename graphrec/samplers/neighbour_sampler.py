from collections.abc import Sequence
from copy import copy
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.sampler import (
    BaseSampler,
    EdgeSamplerInput,
    HeteroSamplerOutput,
    NegativeSampling,
    NodeSamplerInput,
)

from graphrec.data import EdgeType
from graphrec.errors import InputError, require_count
from graphrec.ops import Adjacency
from graphrec.samplers.negatives import NegativeSampler
from graphrec.samplers.neighbourhoods import Neighbourhood, Neighbourhoods


class NeighbourSampler(BaseSampler):
    """Neighbourhoods for PyG's ``LinkLoader`` and ``NodeLoader``, with no compiled extension.

    Edges are followed against their direction, so add reverse ones first. A batch's target pairs
    are hidden in every edge type between their two node types, in both directions. Negatives are
    never among a source's edges in ``graph``.

    Given ``edge_label_time``, each target has a subgraph of its own, and of the edges that have a
    ``time`` it holds only the strictly earlier ones.

    Args:
        graph: The graph to sample from.
        fanouts: For each hop, the most edges of each type into a node; -1 for all.

    Attributes:
        graph: The one to give the loader. It has no ``raw_id``, since PyG's loaders cannot carry
            text; a batch's ``n_id`` indexes the original's.
    """

    def __init__(self, graph: HeteroData, fanouts: Sequence[int]) -> None:
        for fanout in fanouts:
            require_count("a fanout", fanout, least=-1)
        self.graph = copy(graph)
        for store in self.graph.node_stores:
            store.num_nodes = store.num_nodes
            store.pop("raw_id", None)
        self.edges = {
            kind: Adjacency(graph[kind].edge_index, [graph[end].num_nodes for end in kind[::2]])
            for kind in graph.edge_types
        }
        times = {kind: graph[kind].time for kind in graph.edge_types if "time" in graph[kind]}
        self.draw = Neighbourhoods(self.edges, fanouts, times)
        self.negatives: dict[EdgeType, NegativeSampler] = {}

    def sample_from_nodes(self, index: NodeSamplerInput, **kwargs: Any) -> HeteroSamplerOutput:
        kind, timed = index.input_type, index.time is not None
        groups = {kind: torch.arange(len(index.node))} if timed else None
        found = self.draw({kind: index.node}, groups=groups, moments=index.time)
        return _output(found, timed, (index.input_id, index.time))

    def sample_from_edges(
        self, index: EdgeSamplerInput, neg_sampling: NegativeSampling | None = None
    ) -> HeteroSamplerOutput:
        (head, _, tail), count, time = index.input_type, len(index.row), index.time
        source, target, group = index.row, index.col, torch.arange(count)
        pairs, label = torch.stack([source, target]), index.label
        hidden = {kind: pairs for kind in self.edges if kind[::2] == (head, tail)}
        for kind in (kind for kind in self.edges if kind[::2] == (tail, head)):
            hidden[kind] = torch.cat([hidden.get(kind, pairs[:, :0]), pairs.flip(0)], 1)
        if neg_sampling is not None:
            others = torch.arange(round(count * neg_sampling.amount)) % count
            negatives = self._negatives(index.input_type, source[others])
            if neg_sampling.is_binary():
                label = torch.ones(count) if label is None else label
                others, negatives = others[negatives >= 0], negatives[negatives >= 0]
                label = torch.cat([label, label.new_zeros(len(others), *label.shape[1:])])
                source = torch.cat([source, source[others]])
            else:  # with no other item, the positive itself adds no gradient to a difference
                negatives = negatives.where(negatives >= 0, target[others])
            target, group = torch.cat([target, negatives]), torch.cat([group, others])

        seeds, groups = {head: source, tail: target}, {head: group[: len(source)], tail: group}
        if head == tail:
            seeds = {head: torch.cat([source, target])}
            groups = {head: torch.cat([group[: len(source)], group])}
        found = self.draw(seeds, hidden, None if time is None else groups, time)
        source, target = found.seeds[head][: len(source)], found.seeds[tail][-len(target) :]
        if neg_sampling is None or neg_sampling.is_binary():
            ends, times = torch.stack([source, target]), None if time is None else time[group]
            return _output(found, time is not None, (index.input_id, ends, label, times))
        negatives = target[count:].view(-1, count).T.squeeze(1)
        metadata = index.input_id, source, target[:count], negatives, time
        return _output(found, time is not None, metadata)

    def _negatives(self, kind: EdgeType, sources: Tensor) -> Tensor:
        if kind not in self.edges:
            raise InputError(f"negatives need the graph's own {kind} edges, and it has none")
        if kind not in self.negatives:
            edges = self.edges[kind]
            self.negatives[kind] = NegativeSampler(edges.edge_index, edges.size)
        return self.negatives[kind](sources).flatten()


def _output(found: Neighbourhood, grouped: bool, metadata: tuple) -> HeteroSamplerOutput:
    row, col = ({kind: ends[at] for kind, ends in found.edge_index.items()} for at in (0, 1))
    batch = found.groups if grouped else None
    return HeteroSamplerOutput(found.nodes, row, col, found.positions, batch, metadata=metadata)
