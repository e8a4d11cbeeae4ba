"""Reading what stands beside the interactions: trust, knowledge and item metadata."""

from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

from graphrec.data.ids import Ids, as_text
from graphrec.data.roles import ITEMS, KNOWLEDGE, LINKS, TRUST, Columns, read_roles
from graphrec.data.table import IdColumn, Source, Table
from graphrec.errors import InputError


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
    table, at = read_roles(source, TRUST, columns)
    trusters, trustees = table.ids(at["truster"], "truster"), table.ids(at["trustee"], "trustee")
    _require_overlap(table.name, np.concatenate([trusters.distinct, trustees.distinct]), users)
    if "trust.weight" not in at:
        return Trust(trusters, trustees, np.ones(len(table.frame), np.float32))
    return Trust(trusters, trustees, table.numbers(at["trust.weight"], "weight"))


def read_knowledge(
    source: Source | nx.Graph, links: Source, columns: Columns | None, items: Ids
) -> Knowledge:
    if isinstance(source, nx.Graph):
        triples = list(source.edges(data="relation", default="related"))
        frame = pd.DataFrame(triples, columns=["head", "tail", "relation"])
        table, at = read_roles(frame, KNOWLEDGE)
    else:
        table, at = read_roles(source, KNOWLEDGE, columns)
    heads, relations, tails = (table.ids(at[role], role) for role in KNOWLEDGE.required)
    entities = Ids.collect(heads.distinct, tails.distinct)
    if isinstance(links, str) and links == "same_id":
        _require_overlap(table.name, entities.raw, items, "item")
        linked_items = linked_entities = items.raw[entities.find(items.raw).numpy() >= 0]
    else:
        link_table, at = read_roles(links, LINKS, columns)
        linked_items = link_table.ids(at["links.item"], "item").raw()
        linked_entities = link_table.ids(at["entity"], "entity").raw()
        _require_overlap(link_table.name, linked_items, items, "item")
        _require_overlap(link_table.name, linked_entities, entities, "entity", table.name)
    return Knowledge(heads.raw(), relations.raw(), tails.raw(), linked_items, linked_entities)


def read_items(
    source: Source, columns: Columns | None, items: Ids, knowledge: Knowledge | None
) -> Knowledge:
    """Metadata as triples such as ``item=7, genre, genre=Drama``.

    An item that is already linked to an entity has that entity as the head.
    """
    table, at = read_roles(source, ITEMS, columns)
    listed = table.ids(at["items.item"], "item").raw()
    _require_overlap(table.name, listed, items, "item")
    text = pd.Series(as_text(listed), dtype=object)
    own = ("item=" + text).to_numpy(object, copy=True)
    if knowledge is not None:
        linked = dict(zip(as_text(knowledge.linked_items), knowledge.linked_entities, strict=True))
        own = np.array([linked.get(*pair) for pair in zip(text, own, strict=True)], object)
    heads, relations, tails = [], [], []
    for position, label in enumerate(map(str, table.frame.columns)):
        if position != at["items.item"]:
            name, values = label.partition(":")[0], _metadata(table, position, label)
            heads.append(own[values.index])
            relations.append(np.full(len(values), name, object))
            tails.append((name + "=" + values).to_numpy(object))
    if not heads:
        raise InputError(f"{table.name} has no column beside the item")
    triples = np.concatenate(heads), np.concatenate(relations), np.concatenate(tails)
    return Knowledge(*triples, listed, own)


def _metadata(table: Table, position: int, label: str) -> pd.Series:
    """A column's values as text, by row number. Lists and ``a|b`` give several for a row."""
    cells = pd.Series(table.frame.iloc[:, position].to_numpy(object)).explode().dropna()
    text = pd.Series(as_text(cells.to_numpy(object)), cells.index, dtype=object)
    separator = " " if label.endswith(":token_seq") else "|"
    text = text.str.split(separator, regex=False).explode().str.strip()
    return text[text != ""]


def _require_overlap(
    name: str, values: np.ndarray, ids: Ids, kind: str = "user", other: str = "the interactions"
) -> None:
    if not len(values):
        raise InputError(f"{name} has no rows")
    if not (ids.find(values) >= 0).any():
        raise InputError(
            f"{name} shares no {kind} with {other}: it has ids such as '{values[0]}', "
            f"against '{ids.raw[0]}'"
        )
