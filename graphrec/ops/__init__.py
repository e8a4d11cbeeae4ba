"""The hot loops. They know tensors, not users or items, and choose their path by device."""

from graphrec.ops.adjacency import Adjacency, Rows
from graphrec.ops.aggregate import edge_dot, neighbour_mean, neighbour_sum, row_sums
from graphrec.ops.least_squares import solve_rows
from graphrec.ops.nearest import nearest_neighbours
from graphrec.ops.overlap import row_overlaps
from graphrec.ops.skip_gram import SkipGram
from graphrec.ops.top_k import top_k, top_k_dot

__all__ = [
    "Adjacency",
    "Rows",
    "SkipGram",
    "edge_dot",
    "nearest_neighbours",
    "neighbour_mean",
    "neighbour_sum",
    "row_overlaps",
    "row_sums",
    "solve_rows",
    "top_k",
    "top_k_dot",
]
