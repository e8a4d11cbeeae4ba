"""Choosing and merging a graph's interactions."""

from collections.abc import Collection
from copy import copy

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data.schema import ATTRIBUTES, RATES, EdgeType
from graphrec.errors import InputError


def select_events(graph: HeteroData, chosen: Tensor) -> HeteroData:
    """The graph with only the ``rates`` edges that a mask or a list of positions chooses."""
    part = copy(graph)
    part[RATES].edge_index = graph[RATES].edge_index[:, chosen]
    for name in ATTRIBUTES[RATES].keys() & graph[RATES].keys():
        part[RATES][name] = graph[RATES][name][chosen]
    return part


def group_by_pair(graph: HeteroData) -> tuple[Tensor, Tensor]:
    """The events ordered by user, item, time and row, and how many each distinct pair has."""
    user, item = graph[RATES].edge_index
    keys = user * graph["item"].num_nodes + item
    if "time" in graph[RATES]:
        by_time = graph[RATES].time.argsort(stable=True)
        keys, order = keys[by_time].sort(stable=True)
        order = by_time[order]
    else:
        keys, order = keys.sort(stable=True)
    return order, keys.unique_consecutive(return_counts=True)[1]


def merge_repeats(graph: HeteroData) -> HeteroData:
    """One edge for each pair, sorted, with its latest rating and time and its summed weight.

    Plain events, with neither rating nor weight, weigh 1 each.
    """
    order, repeats = group_by_pair(graph)
    merged = select_events(graph, order[repeats.cumsum(0) - 1])
    if len(repeats) < len(order):
        if "weight" in graph[RATES]:
            weight = graph[RATES].weight[order]
            merged[RATES].weight = torch.segment_reduce(weight, "sum", lengths=repeats)
        elif "rating" not in graph[RATES]:
            merged[RATES].weight = repeats.float()
    return merged


def like_threshold(graph: HeteroData, min_rating: float | None) -> float | None:
    """The least rating that is a like: ``min_rating``, or 1 where ratings are yes or no."""
    rating = graph[RATES].get("rating")
    if rating is None and min_rating is not None:
        raise InputError("min_rating needs a rating column, and the interactions have none")
    if min_rating is None and rating is not None and ((rating == 0) | (rating.abs() == 1)).all():
        return 1.0
    return min_rating


def select_likes(graph: HeteroData, min_rating: float | None) -> HeteroData:
    """The graph with only its likes. Rows without a rating are all likes."""
    if "rating" not in graph[RATES] or (threshold := like_threshold(graph, min_rating)) is None:
        return graph
    return select_events(graph, graph[RATES].rating >= threshold)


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
