"""The paths of a graph. They follow from the two ends of each edge type, whatever its name.

Which steps there are depends on the edge types and their attributes alone, so a graph has the
same ones with and without its hidden edges.
"""

import torch
from torch_geometric.data import HeteroData

from graphrec.data import RATES
from graphrec.data.events import has_order
from graphrec.data.splits import Cut
from graphrec.models.paths import by_attributes, by_likes, by_order, by_other_edges
from graphrec.models.paths.builder import Builder
from graphrec.serving.trained_model import Arrays


def derive(
    graph: HeteroData,
    cut: Cut,
    neighbours: int,
    rank: int,
    device: torch.device,
    walks: bool = False,
) -> Arrays:
    """The plan, the tables and each user's own edges, for a graph with one edge for each pair."""
    paths = Builder(graph, cut, neighbours, rank, device)
    by_likes.add_neighbours(paths)
    by_likes.add_tastes(paths)
    by_likes.add_popularity(paths)
    if walks:
        by_likes.add_walks(paths)
    by_attributes.add(paths)
    if has_order(graph):
        by_order.add_sequences(paths)
    if "time" in graph[RATES]:
        by_order.add_trends(paths)
    for edge_type in sorted(set(graph.edge_types) - {RATES}):
        by_other_edges.add(paths, edge_type)
    return paths.finished()
