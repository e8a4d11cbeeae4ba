"""Reading the items that each user's test items are ranked among."""

import os
import re
from typing import NamedTuple

from graphrec.data.interactions import parse_adjacency
from graphrec.errors import InputError
from graphrec.tables import IdColumn, Source, TextFile, read_table
from graphrec.tables.layouts import PAIRS


class Candidates(NamedTuple):
    users: IdColumn
    items: IdColumn


def read_candidates(source: Source) -> Candidates:
    """A table of user and item, or NCF's lines of ``(user,test item)`` and then the others."""
    is_file = isinstance(source, str | os.PathLike) and not str(source).lower().endswith(".parquet")
    if is_file:
        file = TextFile.of(source)  # type: ignore[arg-type]
        if re.match(rb"(\xef\xbb\xbf)?\s*\([^,()]+,[^,()]+\)\s", content := file.unpacked()[0]):
            text = re.sub(r"[()]", " ", file.as_utf8(content).decode())
            return Candidates(*parse_adjacency(text, str(source))[:2])
    table = read_table(source, PAIRS)
    if table.header is None and table.spare:
        raise InputError(
            f"{table.name} has {len(table.spare) + 2} unnamed columns; candidates are one user and "
            "one item a row"
        )
    return Candidates(table.ids("user"), table.ids("item"))
