"""Choosing and merging a graph's interactions."""

from collections.abc import Collection
from copy import copy

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad
from torch_geometric.data import HeteroData

from graphrec.data.schema import ATTRIBUTES, RATES, EdgeType
from graphrec.ops.sorting import numbered, sort_stably, taken


def select_events(graph: HeteroData, chosen: Tensor) -> HeteroData:
    """The graph with only the ``rates`` edges that a mask or a list of positions chooses."""
    part = copy(graph)
    chosen = chosen.nonzero().flatten() if chosen.dtype == torch.bool else chosen
    for name in {"edge_index", *ATTRIBUTES[RATES]} & set(graph[RATES]):
        part[RATES][name] = taken(graph[RATES][name], chosen)
    return part


def has_order(graph: HeteroData) -> bool:
    """Whether it is known which events came first: by their times, or by their rows."""
    return "time" in graph[RATES] or "position" in graph[RATES]


def time_keys(graph: HeteroData) -> Tensor:
    """A number for each event that orders them as their times do, within a second too."""
    events = graph[RATES]
    if "nanosecond" not in events:
        return events.time
    return events.time.unique(return_inverse=True)[1] * 10**9 + events.nanosecond


def order_keys(graph: HeteroData) -> Tensor:
    """A number for each event that orders them by time, and then by ``position``."""
    events = graph[RATES]
    if "position" not in events or "time" not in events:
        return events.position if "position" in events else time_keys(graph)
    return numbered(time_keys(graph))[1] << 32 | events.position


def with_ties_broken(graph: HeteroData, seed: int) -> HeteroData:
    """Simultaneous events in a random order, unless their rows have one. Ids must not decide."""
    if "position" in graph[RATES] or "time" not in graph[RATES]:
        return graph
    graph, order = copy(graph), np.random.default_rng(seed).permutation(graph[RATES].num_edges)
    graph[RATES].position = torch.from_numpy(order)
    return graph


def with_rows_as_times(graph: HeteroData, after: HeteroData | None = None) -> HeteroData:
    """For code that sorts by time: a second for each row, ``after`` those of another graph."""
    graph, first = copy(graph), 0 if after is None else int(after[RATES].position.max()) + 1
    graph[RATES].time = first + graph[RATES].get("position", torch.arange(graph[RATES].num_edges))
    graph[RATES].pop("nanosecond", None)
    return graph


def group_by_pair(graph: HeteroData) -> tuple[Tensor, Tensor]:
    """The events ordered by user, item, time and row, and a mask of each pair's last one there."""
    return _grouped(graph)[:2]


def merge_repeats(graph: HeteroData) -> HeteroData:
    """One edge for each pair, sorted, with its latest rating and time and its summed weight.

    Plain events, with neither rating nor weight, weigh 1 each.
    """
    (order, is_last, keys), events, merged = _grouped(graph), graph[RATES], copy(graph)
    latest, pairs = torch.from_numpy(order.numpy()[is_last.numpy()]), keys[is_last.numpy()]
    ends = np.empty((2, len(pairs)), np.int64)
    np.right_shift(pairs, _item_bits(graph), out=ends[0])
    np.bitwise_and(pairs, (1 << _item_bits(graph)) - 1, out=ends[1])
    merged[RATES].edge_index = torch.from_numpy(ends)
    for name in ATTRIBUTES[RATES].keys() & set(events):
        merged[RATES][name] = taken(events[name], latest)
    if len(latest) < len(order) and ("weight" in events or "rating" not in events):
        ptr = pad(is_last.nonzero().flatten() + 1, (1, 0))
        merged[RATES].weight = ptr.diff().float()
        if "weight" in events:
            weight = taken(events.weight, order)
            merged[RATES].weight = torch.segment_reduce(weight, "sum", offsets=ptr)
    return merged


def _item_bits(graph: HeteroData) -> int:
    return int(graph["item"].num_nodes).bit_length()


def _grouped(graph: HeteroData) -> tuple[Tensor, Tensor, np.ndarray]:
    """:func:`group_by_pair`, and each event's user and item as the bits of one number."""
    user, item = graph[RATES].edge_index.cpu().long().numpy()
    keys = user << _item_bits(graph)
    keys |= item
    if has_order(graph):
        by_time = sort_stably(order_keys(graph).cpu())[1]
        ordered, order = sort_stably(taken(torch.from_numpy(keys), by_time))
        order = taken(by_time, order)
    else:
        ordered, order = sort_stably(torch.from_numpy(keys))
    is_last = np.append(ordered.numpy()[1:] != ordered.numpy()[:-1], True)[: len(keys)]
    return order, torch.from_numpy(is_last), ordered.numpy()


def restrict(graph: HeteroData, edge_types: Collection[EdgeType]) -> HeteroData:
    """Only the given edge types, and only the nodes that they touch, renumbered in order."""
    kept = [edge_type for edge_type in graph.edge_types if edge_type in edge_types]
    touched: dict[str, Tensor] = {}
    for edge_type in kept:
        for kind, end in zip(edge_type[::2], graph[edge_type].edge_index, strict=True):
            touched.setdefault(kind, torch.zeros(graph[kind].num_nodes, dtype=torch.bool))
            touched[kind][end] = True
    result = HeteroData()
    for kind, mask in touched.items():
        result[kind].num_nodes = int(mask.sum())
        result[kind].raw_id = graph[kind].raw_id[mask.numpy()]
    for edge_type in kept:
        ends = zip(edge_type[::2], graph[edge_type].edge_index, strict=True)
        index = torch.stack([(touched[kind].cumsum(0) - 1)[end] for kind, end in ends])
        result[edge_type].update({**graph[edge_type], "edge_index": index})
    return result
