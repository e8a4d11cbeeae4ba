"""What a model's ``forward`` reads from a graph, so that the same code serves every kind of step.

A trainer may mark some users and items as ``seed``: only their states are then wanted. It may hide
likes behind an ``edge_mask``. And it may hand over a sampled subgraph, whose nodes have an ``n_id``
and a ``degree`` from the whole graph, and whose messages to users run along ``rev_rates``.
Whatever is sorted here is kept for as long as the graph's own tensors live.
"""

from collections.abc import Callable, Hashable

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary
from torch_geometric.data import HeteroData

from graphrec.data import RATES, TRUSTS, edges
from graphrec.data.levels import rating_levels
from graphrec.data.timeline import Timeline
from graphrec.nn.functional import table_rows
from graphrec.ops import Adjacency, Rows

REV_RATES = ("item", "rev_rates", "user")

_derived = WeakIdKeyDictionary()


def cached[T](source: Tensor, key: Hashable, make: Callable[[], T]) -> T:
    """What ``make`` derives from a tensor, computed once. It must not hold the tensor itself."""
    own = _derived.setdefault(source, {})
    if key not in own:
        own[key] = make()
    return own[key]


def node_ids(graph: HeteroData, kind: str) -> Tensor | None:
    """Each node's index in the whole graph, or ``None`` if this is the whole graph."""
    return graph[kind].get("n_id")


def seeds(graph: HeteroData, kind: str) -> Tensor:
    """The nodes whose states are wanted: all of them, unless a trainer has marked some."""
    if (marked := graph[kind].get("seed")) is not None:
        return marked
    return torch.arange(graph[kind].num_nodes, device=graph[RATES].edge_index.device)


def seed_ids(graph: HeteroData, kind: str) -> Tensor:
    """:func:`seeds`, by their indices in the whole graph."""
    ids = node_ids(graph, kind)
    return seeds(graph, kind) if ids is None else ids[seeds(graph, kind)]


def seed_rows(graph: HeteroData, x: Tensor) -> tuple[Tensor, Tensor]:
    """The seed users' and the seed items' rows of ``x``, which holds users and then items."""
    users = seeds(graph, "user")
    rows = table_rows(x, torch.cat([users, graph["user"].num_nodes + seeds(graph, "item")]))
    return rows[: len(users)], rows[len(users) :]


def user_degree(graph: HeteroData) -> Tensor:
    """Each user's number of likes in the whole graph."""
    return _degree(graph, "user", 0)


def item_degree(graph: HeteroData) -> Tensor:
    """Each item's number of likes in the whole graph."""
    return _degree(graph, "item", 1)


def _degree(graph: HeteroData, kind: str, end: int) -> Tensor:
    if "degree" in graph[kind]:
        return graph[kind].degree
    index, nodes = graph[RATES].edge_index, graph[kind].num_nodes
    return cached(index, (kind, nodes), lambda: index[end].bincount(minlength=nodes).float())


def log_popularity(graph: HeteroData) -> Tensor:
    """The log of each item's likes, less its mean over the whole graph."""
    if "log_popularity" in graph["item"]:
        return graph["item"].log_popularity
    degree = item_degree(graph)
    return cached(degree, "log", lambda: degree.log1p() - degree.log1p().mean())


def likes(graph: HeteroData) -> tuple[Adjacency, Adjacency]:
    """The ``rates`` edges into items, and those into users. Any ``edge_mask`` is not applied."""
    index, size = graph[RATES].edge_index, (graph["user"].num_nodes, graph["item"].num_nodes)
    to_items = cached(index, size, lambda: Adjacency(index, size))
    if node_ids(graph, "user") is None:
        return to_items, to_items.flipped
    return to_items, Adjacency(graph[REV_RATES].edge_index, size[::-1])


def both_ways(graph: HeteroData) -> Adjacency:
    """The likes that carry messages, in both directions, among users and then items."""
    index, users = graph[RATES].edge_index, graph["user"].num_nodes
    nodes = users + graph["item"].num_nodes

    def joined() -> Adjacency:
        back = index if node_ids(graph, "user") is None else graph[REV_RATES].edge_index.flip(0)
        offset = index.new_tensor([[0], [users]])
        return Adjacency(torch.cat([index + offset, (back + offset).flip(0)], 1), nodes)

    whole, mask = cached(index, ("both", users, nodes), joined), graph[RATES].get("edge_mask")
    return whole if mask is None else whole.masked(mask.repeat(2))


def normalized_likes(graph: HeteroData) -> Adjacency:
    """:func:`both_ways`, each edge divided by the root of the degrees at its ends.

    In a sampled graph, an edge also speaks for those of its target that were not drawn.
    """
    adjacency = both_ways(graph)
    if node_ids(graph, "user") is None:
        return adjacency.normalized
    root = torch.cat([graph["user"].degree, graph["item"].degree]).sqrt()
    return adjacency.with_weight(
        (root / adjacency.degree)[adjacency.target] / root[adjacency.source]
    )


def trust(graph: HeteroData) -> Adjacency:
    """The trust edges, from truster to trustee. There may be none."""
    index, users = edges(graph, TRUSTS), graph["user"].num_nodes
    return cached(index, users, lambda: Adjacency(index, users))


def friends(graph: HeteroData, most: int | None = None) -> Rows:
    """For each seed user, those whom they trust, or at ``most`` so many random ones of them."""
    return trust(graph).flipped.rows.select(seeds(graph, "user"), most=most)


def levels(graph: HeteroData) -> tuple[Tensor, Tensor]:
    """Each rating's level from 0, and each level's mean rating."""
    return cached(graph[RATES].rating, "levels", lambda: rating_levels(graph[RATES].rating))


def timeline(graph: HeteroData) -> Timeline:
    """All the events, oldest first."""
    by_time = cached(graph[RATES].edge_index, "timeline", WeakIdKeyDictionary)
    if (time := graph[RATES].time) not in by_time:
        by_time[time] = Timeline.of(graph)
    return by_time[time]


def past(graph: HeteroData) -> tuple[Timeline, int]:
    """The events strictly before the graph's ``moment``, and that moment. By default, the end."""
    moment = timeline(graph).end if (given := getattr(graph, "moment", None)) is None else given
    return timeline(graph).before(moment), moment
