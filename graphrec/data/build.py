"""Tables to one heterogeneous graph."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import networkx as nx
import numpy as np
import torch
from torch_geometric.data import HeteroData

from graphrec.data.events import has_order, merge_repeats, time_keys
from graphrec.data.interactions import read_interactions
from graphrec.data.schema import IS, RATES, RELATES, TRUSTS
from graphrec.data.side_tables import Knowledge, Trust, read_items, read_knowledge, read_trust
from graphrec.errors import InputError
from graphrec.ops.sorting import sort_stably
from graphrec.tables import Columns, Ids, Source, TextFile

_log = logging.getLogger(__name__)

_ROWS_AT_ONCE = 1 << 16


def build_graph(
    interactions: Source,
    *,
    trust: Source | nx.Graph | None = None,
    knowledge: Source | nx.Graph | None = None,
    links: Source | None = None,
    items: Source | None = None,
    columns: Columns | None = None,
    format: str | None = None,
    time_format: str | None = None,
    ordered: bool = False,
    encoding: str | None = None,
    separator: str | None = None,
) -> HeteroData:
    """Turn frames or files into a ``HeteroData``, with raw ids in ``graph[type].raw_id``.

    A table that could be read in two ways is refused, with the option that settles it. How each
    was read is logged in one line, at the level ``INFO``.

    Args:
        interactions: user, item, and optionally rating, weight and time. Without times a
            repeated pair is merged. With them it stays several events until a model is fitted.
        trust: truster, trustee and optionally weight, or a networkx graph.
        knowledge: head, relation, tail, or a networkx graph whose edges have a ``relation``.
        links: item and entity, or ``"same_id"`` where items are entities of the same id.
        items: item, then metadata such as genres. Each value becomes an entity.
        columns: Maps a role to a column's name or position, or to ``None`` to do without it.
        format: ``"adjacency"`` reads a user and their items from each line of ``interactions``.
        time_format: How times are written: a pattern such as ``"%d/%m/%Y"``, a Unix unit
            (``"s"``, ``"ms"``, ``"us"`` or ``"ns"``), or ``"days"`` for a spreadsheet's numbers.
        ordered: Each user's rows are in the order in which they happened, with or without times.
            Splits, hold-outs and sequence models then keep that order, and repeats stay apart.
        encoding: That of every text file, by default UTF-8. See :class:`TextFile` for one file's.
        separator: That of every text file, by default the one that its rows show.

    Returns:
        A graph with the node types ``"user"`` and ``"item"``, and ``"entity"`` if there are any.
    """

    def written(source: Any) -> Any:
        is_path = isinstance(source, str | os.PathLike) and source != "same_id"
        return TextFile.of(source, encoding, separator) if is_path else source

    interactions, trust, knowledge, links, items = map(
        written, (interactions, trust, knowledge, links, items)
    )
    if knowledge is not None and links is None:
        raise InputError(
            "knowledge needs links: a table of item and entity, or 'same_id' if they share ids"
        )
    if links is not None and knowledge is None:
        raise InputError("links needs knowledge, the table of triples that it points into")
    events = read_interactions(interactions, columns, format, time_format)
    with ThreadPoolExecutor(2) as pool:
        numbered = pool.map(Ids.number, (events.users.distinct, events.items.distinct))
    (user_ids, user), (item_ids, item) = numbered

    ties = None if trust is None else read_trust(trust, columns, user_ids)
    facts = []
    if knowledge is not None and links is not None:
        facts.append(read_knowledge(knowledge, links, columns, item_ids))
    if items is not None:
        facts.append(
            read_items(items, columns, item_ids, events.item_column, facts[0] if facts else None)
        )
    if ties:
        user_ids = Ids.collect(user_ids.raw, ties.trusters.distinct, ties.trustees.distinct)
        user = user_ids.find(events.users.distinct)
    if facts:
        item_ids = Ids.collect(item_ids.raw, *(each.linked_items for each in facts))
        item = item_ids.find(events.items.distinct)

    graph = HeteroData()
    _add_nodes(graph, "user", user_ids)
    _add_nodes(graph, "item", item_ids)
    ends = np.empty((2, len(events.users.codes)), np.int64)
    for index, codes, end in (
        (user, events.users.codes, ends[0]),
        (item, events.items.codes, ends[1]),
    ):
        for start in range(0, len(end), _ROWS_AT_ONCE):  # take widens all its indices first
            part = slice(start, start + _ROWS_AT_ONCE)
            index.take(codes[part], out=end[part], mode="clip")
    graph[RATES].update({"edge_index": torch.from_numpy(ends), **events.attributes})
    if ties:
        _add_trust(graph, ties, user_ids)
    if facts:
        _add_knowledge(graph, facts, item_ids)
    if ordered:
        _add_order(graph)
    if has_order(graph):
        return graph
    graph = merge_repeats(graph)
    if repeats := len(ends[0]) - graph[RATES].num_edges:
        _log.info("merged %s rows that repeat a pair of user and item", f"{repeats:,}")
    return graph


def _add_nodes(graph: HeteroData, kind: str, ids: Ids) -> None:
    graph[kind].num_nodes, graph[kind].raw_id = len(ids), ids.raw


def _add_order(graph: HeteroData) -> None:
    graph[RATES].position = torch.arange(graph[RATES].num_edges)
    if "time" not in graph[RATES]:
        return
    user, row = sort_stably(graph[RATES].edge_index[0])
    if len(back := ((time_keys(graph)[row].diff() < 0) & (user.diff() == 0)).nonzero()):
        raise InputError(
            f"the rows are said to be ordered, but those of user "
            f"'{graph['user'].raw_id[user[back[0, 0]]]}' go back in time; sort them oldest first"
        )


def _add_trust(graph: HeteroData, ties: Trust, users: Ids) -> None:
    """A repeated tie keeps its last weight. Distrust, and a tie to oneself, is no tie."""
    index = np.stack([users.find_rows(ties.trusters), users.find_rows(ties.trustees)])
    keys = index[0] * len(users) + index[1]
    last = len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]
    kept = last[(ties.weight[last] > 0) & (index[0] != index[1])[last]]
    if dropped := len(keys) - len(kept):
        _log.info(
            "left out %s trust rows: repeats, self-loops, or weights of 0 or less", f"{dropped:,}"
        )
    graph[TRUSTS].edge_index = torch.from_numpy(index[:, kept]).contiguous()
    graph[TRUSTS].weight = torch.from_numpy(ties.weight[kept])


def _add_knowledge(graph: HeteroData, facts: list[Knowledge], items: Ids) -> None:
    heads, relations, tails, linked_items, linked_entities = (
        np.concatenate(parts) for parts in zip(*facts, strict=True)
    )
    entities, names = Ids.collect(heads, tails, linked_entities), Ids.collect(relations)
    _add_nodes(graph, "entity", entities)
    triples = _distinct(entities.find(heads), entities.find(tails), names.find(relations))
    graph[RELATES].edge_index, graph[RELATES].relation = triples[:2], triples[2]
    graph[RELATES].relation_names = tuple(names.raw.tolist())
    graph[IS].edge_index = _distinct(items.find(linked_items), entities.find(linked_entities))


def _distinct(*rows: np.ndarray) -> torch.Tensor:
    """The distinct columns of the stacked rows, sorted."""
    stacked = torch.from_numpy(np.stack(rows)[:, np.lexsort(rows[::-1])])
    is_new = torch.ones(stacked.shape[1], dtype=torch.bool)
    is_new[1:] = stacked.diff(dim=1).any(0)
    return stacked[:, is_new]
