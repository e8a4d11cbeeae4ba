"""Reading the items that each user's test items are ranked among."""

import re
from typing import NamedTuple

import pandas as pd

from graphrec.data.interactions import parse_adjacency
from graphrec.data.roles import PAIRS, read_roles
from graphrec.data.table import IdColumn, Source, read_text
from graphrec.errors import InputError


class Candidates(NamedTuple):
    users: IdColumn
    items: IdColumn


def read_candidates(source: Source) -> Candidates:
    """A table of user and item, or NCF's lines of ``(user,test item)`` and then the others."""
    if not isinstance(source, pd.DataFrame) and not str(source).lower().endswith(".parquet"):
        text = read_text(source)
        if re.match(r"\s*\([^,()]+,[^,()]+\)\s", text):
            return Candidates(*parse_adjacency(re.sub(r"[()]", " ", text), str(source))[:2])
    table, at = read_roles(source, PAIRS)
    if table.header is None and table.width > 2:
        raise InputError(
            f"{table.name} has {table.width} unnamed columns; candidates are one user and one "
            "item a row"
        )
    return Candidates(table.ids(at["user"], "user"), table.ids(at["item"], "item"))
