"""The edge types of a graph, and the check that a graph follows them."""

from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data.levels import rating_levels
from graphrec.errors import InputError

EdgeType = tuple[str, str, str]
Task = Literal["rating", "ranking"]

RATES = ("user", "rates", "item")
TRUSTS = ("user", "trusts", "user")
RELATES = ("entity", "relates", "entity")
IS = ("item", "is", "entity")
PSEUDO_SIMILAR = ("user", "pseudo_similar", "user")
SIMILAR = ("user", "similar", "user")
LIKES = ("user", "likes", "item")
DISLIKES = ("user", "dislikes", "item")  # the rows that ranking takes for no like
USER_WINDOW = ("item", "in_window", "user")
ITEM_WINDOW = ("user", "in_window", "item")

_DERIVED = (PSEUDO_SIMILAR, SIMILAR, LIKES, DISLIKES, USER_WINDOW, ITEM_WINDOW)

SIDE_TABLES = {TRUSTS: "trust", RELATES: "knowledge"}

# The edges that come from a caller's data, with their optional attributes.
ATTRIBUTES: dict[EdgeType, dict[str, torch.dtype]] = {
    RATES: {
        "rating": torch.float32,
        "weight": torch.float32,
        "time": torch.int64,  # Unix seconds
        "nanosecond": torch.int32,  # within that second
        "position": torch.int64,  # the row, where row order is event order
    },
    TRUSTS: {"weight": torch.float32},
    RELATES: {"relation": torch.int64},
    IS: {},
}
_OTHER_ATTRIBUTES = {"weight": torch.float32, "time": torch.int64}


def attributes_of(edge_type: EdgeType) -> dict[str, torch.dtype]:
    return ATTRIBUTES.get(edge_type, _OTHER_ATTRIBUTES)


def other_edge_types(graph: HeteroData) -> list[EdgeType]:
    """The types that a caller has added. Reverse copies and what transforms derive are none."""
    return [
        edge_type
        for edge_type in sorted(graph.edge_types)
        if edge_type not in (*ATTRIBUTES, *_DERIVED)
        and not edge_type[1].startswith("rev_")
        and "edge_index" in graph[edge_type]
    ]


class Sizes(NamedTuple):
    """How many of each thing a model must make room for."""

    users: int
    items: int
    entities: int = 0
    relations: int = 0
    levels: int = 1  # of ratings

    @classmethod
    def of(cls, graph: HeteroData) -> "Sizes":
        nodes = [
            graph[kind].num_nodes if kind in graph.node_types else 0
            for kind in ("user", "item", "entity")
        ]
        relation = graph[RELATES].get("relation") if RELATES in graph.edge_types else None
        relations = int(relation.max()) + 1 if relation is not None and len(relation) else 0
        if edges(graph, RELATES).numel() and relation is None:
            relations = 1
        rating = graph[RATES].get("rating") if RATES in graph.edge_types else None
        levels = 1 if rating is None else len(rating_levels(rating)[1])
        return cls(nodes[0], nodes[1], nodes[2], relations, levels)


def edges(graph: HeteroData, edge_type: EdgeType) -> Tensor:
    """The ``edge_index`` of one type, empty if the graph has none."""
    if edge_type in graph.edge_types:
        return graph[edge_type].edge_index
    device = graph[RATES].edge_index.device if RATES in graph.edge_types else None
    return torch.zeros(2, 0, dtype=torch.long, device=device)


def checked(graph: HeteroData) -> HeteroData:
    """A graph's own data, validated, on the CPU and in the standard types.

    Derived and reverse edges are left behind: they could carry held-out interactions.
    """
    if not isinstance(graph, HeteroData):
        raise InputError(f"expected a graph from build_graph, not {type(graph).__name__}")
    if RATES not in graph.edge_types or "edge_index" not in graph[RATES]:
        raise InputError(f"the graph has no {RATES} edges")
    if "edge_label_index" in graph[RATES]:
        raise InputError(
            "the graph keeps its targets in edge_label_index, as RandomLinkSplit does; use "
            "graphrec.split, whose parts hold only their own edges"
        )
    result = HeteroData()
    reached: dict[str, int] = {}
    for edge_type in *ATTRIBUTES, *other_edge_types(graph):
        if edge_type in graph.edge_types and "edge_index" in graph[edge_type]:
            store = _checked_edges(graph, edge_type)
            if edge_type != RATES and _copies(edge_type, store["edge_index"], result[RATES]):
                continue
            result[edge_type].update(store)
            for kind, end in zip(edge_type[::2], result[edge_type].edge_index, strict=True):
                reached[kind] = max(reached.get(kind, 0), int(end.max()) + 1 if len(end) else 0)
    for kind, least in reached.items():
        store = graph[kind] if kind in graph.node_types else {}
        stated = store.get("num_nodes", len(store.get("x", range(least))))
        raw_id = np.asarray(store["raw_id"]) if "raw_id" in store else np.arange(stated)
        if len(raw_id) < least:
            raise InputError(f"an edge names {kind} {least - 1}, but there are {len(raw_id)}")
        result[kind].num_nodes, result[kind].raw_id = len(raw_id), raw_id
    return result


def _copies(edge_type: EdgeType, index: Tensor, rates: Any) -> bool:
    """Whether edges hold every interaction, as a copy does that was made before a split."""
    if {edge_type[0], edge_type[2]} != {"user", "item"}:
        return False
    pairs = rates.edge_index, index if edge_type[0] == "user" else index.flip(0)
    rated, held = (user << 32 | item for user, item in pairs)
    if not torch.isin(rated, held).all():
        return False
    return edge_type[0] == "item" or bool(torch.isin(held, rated).all())


def _checked_edges(graph: HeteroData, edge_type: EdgeType) -> dict[str, Any]:
    store = graph[edge_type]
    index = torch.as_tensor(store.edge_index).cpu()
    if index.dim() != 2 or len(index) != 2 or index.is_floating_point() or (index < 0).any():
        raise InputError(f"edge_index of {edge_type} must be [2, edges] node indices")
    result: dict[str, Any] = {"edge_index": index.long()}
    for name, dtype in attributes_of(edge_type).items():
        if name in store:
            values = torch.as_tensor(store[name]).detach().cpu().flatten()
            if len(values) != index.shape[1] or not values.isfinite().all():
                raise InputError(f"{name} of {edge_type} must be one finite number for each edge")
            if name in ("weight", "relation") and (values < 0).any():
                raise InputError(f"{name} of {edge_type} must not be negative")
            if name == "time" and values.is_floating_point() and (part := values % 1).any():
                values, result["nanosecond"] = values.floor(), (part.double() * 1e9).int()
            result[name] = values.to(dtype)
    if "relation_names" in store:
        result["relation_names"] = store.relation_names
    return result
