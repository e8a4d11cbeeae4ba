"""Tables to graphs, raw ids and splits."""

from graphrec.data.build import build_graph
from graphrec.data.ids import Ids
from graphrec.data.schema import (
    IS,
    LIKES,
    PSEUDO_SIMILAR,
    RATES,
    RELATES,
    SIMILAR,
    TRUSTS,
    EdgeType,
    Sizes,
    Task,
    edges,
)
from graphrec.data.splits import folds, split

__all__ = [
    "IS",
    "LIKES",
    "PSEUDO_SIMILAR",
    "RATES",
    "RELATES",
    "SIMILAR",
    "TRUSTS",
    "EdgeType",
    "Ids",
    "Sizes",
    "Task",
    "build_graph",
    "edges",
    "folds",
    "split",
]
