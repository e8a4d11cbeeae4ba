"""Tables to graphs, raw ids and splits."""

import graphrec.pyg  # noqa: F401
from graphrec.data.build import build_graph
from graphrec.data.schema import (
    DISLIKES,
    IS,
    ITEM_WINDOW,
    LIKES,
    PSEUDO_SIMILAR,
    RATES,
    RELATES,
    SIMILAR,
    TRUSTS,
    USER_WINDOW,
    EdgeType,
    Sizes,
    Task,
    edges,
)
from graphrec.data.splits import folds, split
from graphrec.tables import Ids

__all__ = [
    "DISLIKES",
    "IS",
    "ITEM_WINDOW",
    "LIKES",
    "PSEUDO_SIMILAR",
    "RATES",
    "RELATES",
    "SIMILAR",
    "TRUSTS",
    "USER_WINDOW",
    "EdgeType",
    "Ids",
    "Sizes",
    "Task",
    "build_graph",
    "edges",
    "folds",
    "split",
]
