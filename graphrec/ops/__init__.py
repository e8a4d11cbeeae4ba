"""The hot loops. They know tensors, not users or items, and choose their path by device."""

import graphrec.pyg
import graphrec.torch_state  # noqa: F401 (makes forks safe)
from graphrec.ops.adjacency import Adjacency
from graphrec.ops.aggregate import (
    at_targets,
    diffuse,
    edge_add,
    edge_dot,
    neighbour_mean,
    neighbour_sum,
    segment_sum,
)
from graphrec.ops.attention import (
    additive_attention,
    additive_shares,
    dot_attention,
    dot_shares,
    segment_softmax,
)
from graphrec.ops.conjugate_gradients import refine_rows
from graphrec.ops.least_squares import solve_rows
from graphrec.ops.nearest import nearest_neighbours
from graphrec.ops.overlap import row_overlaps
from graphrec.ops.rows import Rows
from graphrec.ops.skip_gram import SkipGram
from graphrec.ops.top_k import top_k, top_k_dot

__all__ = [
    "Adjacency",
    "Rows",
    "SkipGram",
    "additive_attention",
    "additive_shares",
    "at_targets",
    "diffuse",
    "dot_attention",
    "dot_shares",
    "edge_add",
    "edge_dot",
    "nearest_neighbours",
    "neighbour_mean",
    "neighbour_sum",
    "refine_rows",
    "row_overlaps",
    "segment_softmax",
    "segment_sum",
    "solve_rows",
    "top_k",
    "top_k_dot",
]
