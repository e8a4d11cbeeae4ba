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

from graphrec.data.roles import INTERACTIONS, Columns, read_roles
from graphrec.data.table import IdColumn, Source, ids_from_text, read_text
from graphrec.errors import InputError


class Interactions(NamedTuple):
    users: IdColumn
    items: IdColumn
    attributes: dict[str, Tensor]


def read_interactions(source: Source, columns: Columns | None, format: str | None) -> Interactions:
    if format == "adjacency":
        if not isinstance(source, str | os.PathLike):
            raise InputError("format='adjacency' reads a file, not a DataFrame")
        return parse_adjacency(read_text(source), os.fspath(source))
    if format not in (None, "table"):
        raise InputError(f"format must be 'table' or 'adjacency', not {format!r}")
    table, at = read_roles(source, INTERACTIONS, columns)
    if table.frame.empty:
        raise InputError(f"{table.name} has no rows")

    def read(role: str) -> Any:
        if role == "time":
            return table.times(at[role])
        return (table.ids if role in INTERACTIONS.required else table.numbers)(at[role], role)

    roles = [role for role in INTERACTIONS.roles if role in at]
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        values = dict(zip(roles, pool.map(read, roles), strict=True))
    users, items = values.pop("user"), values.pop("item")
    return Interactions(users, items, {role: torch.from_numpy(v) for role, v in values.items()})


def parse_adjacency(text: str, name: str) -> Interactions:
    """Each line is a user and then their items, between spaces, tabs, commas or semicolons."""
    lines = pa.array(re.sub("[,;]", " ", text).splitlines(), pa.large_string())
    lines = pc.ascii_trim_whitespace(lines)
    cells = pc.ascii_split_whitespace(lines.filter(pc.not_equal(lines, "")))
    lists = pc.list_slice(cells, 1)
    if not len(items := pc.list_flatten(lists)):
        raise InputError(f"{name} has no line with a user and an item")
    users = pc.list_element(cells, 0).take(pc.list_parent_indices(lists))
    return Interactions(_coded(users), _coded(items), {})


def _coded(text: pa.Array) -> IdColumn:
    coded = text.dictionary_encode()
    return IdColumn(np.array(coded.indices, np.int64), ids_from_text(coded.dictionary))
