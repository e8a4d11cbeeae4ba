"""Reading the interactions table, as columns or as adjacency lists."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from graphrec.errors import InputError
from graphrec.tables import Columns, IdColumn, Source, TextFile, read_table
from graphrec.tables.ids import ids_from_text
from graphrec.tables.layouts import INTERACTIONS, NAMES, name_key
from graphrec.tables.times import spelled


class Interactions(NamedTuple):
    users: IdColumn
    items: IdColumn
    attributes: dict[str, Tensor]
    item_column: str | None = None  # its name, by which a table of items is joined


def read_interactions(
    source: Source, columns: Columns | None, format: str | None, time_format: str | None
) -> Interactions:
    if format == "adjacency":
        if not isinstance(source, str | os.PathLike):
            raise InputError("format='adjacency' reads a file, not a DataFrame")
        return parse_adjacency(TextFile.of(source).text(), os.fspath(source))
    if format not in (None, "table"):
        raise InputError(f"format must be 'table' or 'adjacency', not {format!r}")
    table = read_table(source, INTERACTIONS, columns)
    if time_format is not None and "time" not in table.roles:
        raise InputError(f"time_format needs a time column; name that of {table.name} with columns")

    def read(role: str) -> Any:
        if role == "time":
            return table.times(time_format)
        return (table.ids if role in INTERACTIONS.required else table.numbers)(role)

    roles = [role for role in table.roles if role != "time_of_day"]
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        values = dict(zip(roles, pool.map(read, roles), strict=True))
    users, items, meanings = values.pop("user"), values.pop("item"), {}
    if "time" in values:
        values["time"], nanoseconds = values["time"]
        meanings["time"] = spelled(values["time"][0])
        if nanoseconds.any():
            values["nanosecond"] = nanoseconds.astype(np.int32)
    table.report(False, **meanings)
    attributes = {role: torch.from_numpy(each) for role, each in values.items()}
    item_column = table.label(table.roles["item"]) if table.header else None
    return Interactions(users, items, attributes, item_column)


def parse_adjacency(text: str, name: str) -> Interactions:
    """Each line is a user and then their items, between spaces, tabs, commas or semicolons."""
    lines = pa.array(re.sub("[,;]", " ", text).split("\n"), pa.large_string())
    lines = pc.ascii_trim_whitespace(lines)
    cells = pc.ascii_split_whitespace(lines.filter(pc.not_equal(lines, "")))
    if len(cells) and name_key(cells[0][0].as_py()) in NAMES["user"][:2]:
        cells = cells[1:]  # a header
    lists = pc.list_slice(cells, 1)
    if not len(items := pc.list_flatten(lists)):
        raise InputError(f"{name} has no line with a user and an item")
    if quote := re.search(r'["\[]', text):
        line = text.count("\n", 0, quote.start()) + 1
        raise InputError(f"{name}, line {line}: adjacency lists hold bare ids, with no {quote[0]}")
    users = pc.list_element(cells, 0).take(pc.list_parent_indices(lists))
    return Interactions(_coded(users), _coded(items), {})


def _coded(text: pa.Array) -> IdColumn:
    coded = text.dictionary_encode()
    return IdColumn(np.array(coded.indices, np.int64), ids_from_text(coded.dictionary))
