"""The hot loops. They know tensors, not users or items, and choose their path by device.

The names load on first use, so that the operations on arrays do not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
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
    from graphrec.ops.best import best_of_products, best_of_tiles
    from graphrec.ops.conjugate_gradients import refine_rows
    from graphrec.ops.least_squares import solve_rows
    from graphrec.ops.nearest import nearest_neighbours
    from graphrec.ops.overlap import row_overlaps
    from graphrec.ops.rows import Rows
    from graphrec.ops.skip_gram import SkipGram
    from graphrec.ops.top_k_tensors import top_k, top_k_dot

__all__ = [
    "Adjacency",
    "Rows",
    "SkipGram",
    "additive_attention",
    "additive_shares",
    "at_targets",
    "best_of_products",
    "best_of_tiles",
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

_HOMES = {
    "Adjacency": "adjacency",
    "Rows": "rows",
    "SkipGram": "skip_gram",
    "additive_attention": "attention",
    "additive_shares": "attention",
    "at_targets": "aggregate",
    "best_of_products": "best",
    "best_of_tiles": "best",
    "diffuse": "aggregate",
    "dot_attention": "attention",
    "dot_shares": "attention",
    "edge_add": "aggregate",
    "edge_dot": "aggregate",
    "nearest_neighbours": "nearest",
    "neighbour_mean": "aggregate",
    "neighbour_sum": "aggregate",
    "refine_rows": "conjugate_gradients",
    "row_overlaps": "overlap",
    "segment_softmax": "attention",
    "segment_sum": "aggregate",
    "solve_rows": "least_squares",
    "top_k": "top_k_tensors",
    "top_k_dot": "top_k_tensors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'graphrec.ops' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"graphrec.ops.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
