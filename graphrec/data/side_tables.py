"""Reading what stands beside the interactions: trust, knowledge and item metadata."""

from dataclasses import replace
from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa

from graphrec.errors import InputError
from graphrec.tables import Columns, IdColumn, Ids, Source, Table, read_table
from graphrec.tables.ids import as_text, ids_from_text, loose_text
from graphrec.tables.layouts import ITEMS, KNOWLEDGE, LINKS, NAMES, TRUST, name_key
from graphrec.tables.lists import flattened, metadata_values, split_at
from graphrec.tables.roles import either, how_to_state, named


class Trust(NamedTuple):
    trusters: IdColumn
    trustees: IdColumn
    weight: np.ndarray


class Knowledge(NamedTuple):
    """Raw ids: ``(head, relation, tail)`` triples and ``(item, entity)`` links."""

    heads: np.ndarray
    relations: np.ndarray
    tails: np.ndarray
    linked_items: np.ndarray
    linked_entities: np.ndarray


def read_trust(source: Source | nx.Graph, columns: Columns | None, users: Ids) -> Trust:
    if isinstance(source, nx.Graph):
        ties = source.to_directed(as_view=True).edges(data="weight", default=1.0)
        source, columns = pd.DataFrame(list(ties), columns=["truster", "trustee", "weight"]), None
    table = read_table(source, TRUST, columns)
    trusters, weight = table.ids("truster"), np.ones(len(table), np.float32)
    if "trust.weight" in table.roles:
        weight = table.numbers("trust.weight")
    if (listed := _listed_trustees(table, users.extended(trusters.distinct))) is None:
        trustees = table.ids("trustee")
    else:
        codes, distinct = pd.factorize(listed)
        trustees = IdColumn(codes, ids_from_text(pa.array(list(distinct), pa.string())))
        trusters, weight = (
            trusters._replace(codes=trusters.codes[listed.index]),
            weight[listed.index],
        )
    _require_match(table.name, np.concatenate([trusters.distinct, trustees.distinct]), users)
    table.report()
    return Trust(trusters, trustees, weight)


def _listed_trustees(table: Table, users: Ids) -> pd.Series | None:
    """By row number, if cells hold lists of users, as Yelp's do. "None" is an empty one."""
    column = table.column(table.roles["trustee"])
    if pd.api.types.infer_dtype(column) in ("mixed", "unknown-array"):
        if not column.map(pd.api.types.is_list_like).any():
            return None
        return flattened(column)
    if not pd.api.types.is_string_dtype(column):
        return None
    odd = column[column.str.contains(r"[,|]|^None$").fillna(False)].to_numpy(object)
    if not len(odd) or (users.find(odd) >= 0).any():  # as with names such as "Lee, Ana"
        return None
    listed = split_at(flattened(column).str.replace("|", ",").str.strip("[]"), ",").str.strip("'\"")
    return listed[~listed.isin(["", "None"])]


def read_knowledge(
    source: Source | nx.Graph, links: Source, columns: Columns | None, items: Ids
) -> Knowledge:
    if isinstance(source, nx.Graph):
        triples = list(source.edges(data="relation", default="related"))
        table = read_table(pd.DataFrame(triples, columns=["head", "tail", "relation"]), KNOWLEDGE)
    else:
        table = read_table(source, KNOWLEDGE, columns)
    heads, relations, tails = map(table.ids, KNOWLEDGE.required)
    entities = Ids.collect(heads.distinct, tails.distinct)
    table.report()
    if isinstance(links, str) and links == "same_id":
        _require_match(table.name, entities.raw, items, "item")
        linked_items = linked_entities = items.raw[entities.find(items.raw) >= 0]
    else:
        link_table = read_table(links, LINKS, columns)
        linked_items, linked_entities = (link_table.ids(role).raw() for role in LINKS.required)
        _require_match(link_table.name, linked_items, items, "item")
        _require_match(link_table.name, linked_entities, entities, "entity", table.name)
        link_table.report()
    return Knowledge(heads.raw(), relations.raw(), tails.raw(), linked_items, linked_entities)


def read_items(
    source: Source,
    columns: Columns | None,
    items: Ids,
    item_column: str | None,
    knowledge: Knowledge | None,
) -> Knowledge:
    """Metadata as triples such as ``item=7, genre, genre=Drama``.

    An item that is already linked to an entity has that entity as the head.
    """
    table = read_table(source, ITEMS, columns)
    if not table.roles:
        table = replace(table, roles={"items.item": _joining_column(table, items, item_column)})
    listed = table.ids("items.item").raw()
    _require_match(table.name, listed, items, "item")
    text = pd.Series(as_text(listed), dtype=object)
    own = ("item=" + text).to_numpy(object, copy=True)
    if knowledge is not None:
        linked = dict(zip(as_text(knowledge.linked_items), knowledge.linked_entities, strict=True))
        own = np.array([linked.get(*pair) for pair in zip(text, own, strict=True)], object)
    heads, relations, tails = [], [], []
    for position in table.spare:
        label = str(table.frame.columns[position])
        name, values = label.partition(":")[0], metadata_values(table.column(position), label)
        heads.append(own[values.index])
        relations.append(np.full(len(values), name, object))
        tails.append((name + "=" + values).to_numpy(object))
    if not heads:
        raise InputError(f"{table.name} has no column beside the item")
    table.report(uses_spare=True)
    triples = np.concatenate(heads), np.concatenate(relations), np.concatenate(tails)
    return Knowledge(*triples, listed, own)


def _joining_column(table: Table, items: Ids, item_column: str | None) -> int:
    """The one named as in the interactions, or else the one named as an id that holds items."""

    def holds_items(position: int) -> bool:
        return bool((items.find(flattened(table.column(position)).to_numpy(object)) >= 0).any())

    same = named(table, [name_key(item_column)]) if item_column else []
    same = [at for at in same if table.label(at) == item_column] or same
    usual = named(table, NAMES["items.item"])
    for candidates in same, usual:
        if len(matches := list(filter(holds_items, candidates))) > 1:
            raise either(table, "items.item", matches)
        if matches:
            return matches[0]
    others = [at for at in table.spare if (table.header or [])[at] not in ("", "Unnamed: 0")]
    if not (candidates := same + usual + others):
        raise InputError(
            f"{table.name}: no column is known as the item; {how_to_state('items.item')}"
        )
    return others[0] if others and holds_items(others[0]) else candidates[0]


def _require_match(
    name: str, values: np.ndarray, ids: Ids, kind: str = "user", other: str = "the interactions"
) -> None:
    """Refuse a table that shares no id, or that spells ids in another way, as 007 is for 7."""
    found = ids.find(values)
    respelled = ids.respellings(values)
    shared = ids.raw[np.unique(found[found >= 0])] if respelled else values[:0]
    # Where many ids with zeros or capitals do match, the spelling is shared and these are others.
    if respelled and len(respelled) > (loose_text(shared) != as_text(shared)).sum():
        theirs, ours = respelled[0]
        raise InputError(
            f"{name} spells {len(respelled):,} {kind} id(s) differently from {other}, such as "
            f"'{theirs}' for '{ours}'; ids match by their text, with any zeros and capitals"
        )
    if not (found >= 0).any():
        raise InputError(
            f"{name} shares no {kind} with {other}: it has ids such as '{values[0]}', "
            f"against '{ids.raw[0]}'"
        )
