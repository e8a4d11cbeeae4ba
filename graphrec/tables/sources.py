"""Opening a frame, an array or a file of any format as a table."""

import csv
import io
import json
import os
import re
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from graphrec.errors import InputError
from graphrec.tables.delimited import parse_delimited
from graphrec.tables.dialect import IsName
from graphrec.tables.files import TextFile
from graphrec.tables.ids import as_array, plain_value
from graphrec.tables.table import Table

FEATHER, JSON_LINES = (".feather", ".arrow"), (".jsonl", ".ndjson")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


class ArrowFrame(Protocol):
    """A table of Arrow, polars, DuckDB or any other library that exports Arrow streams."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


type Source = pd.DataFrame | ArrowFrame | np.ndarray | str | os.PathLike[str]


def is_table(given: object) -> bool:
    """Whether something is a frame, a path object or a matrix, as against some ids."""
    is_frame = hasattr(given, "__arrow_c_stream__") and hasattr(given, "columns")
    is_frame |= isinstance(given, os.PathLike | pa.RecordBatchReader)
    return is_frame or getattr(given, "ndim", 0) == 2


def open_table(source: Source, name: str, is_name: IsName, is_list: bool = False) -> Table:
    """``name`` stands for a table that has no path in messages."""
    if isinstance(source, str | os.PathLike):
        return _open_file(TextFile.of(source), is_name, is_list)
    if isinstance(source, pd.DataFrame):
        named_index = any(level not in (None, *source.columns) for level in source.index.names)
        return Table(source.reset_index(allow_duplicates=True) if named_index else source, name)
    if not is_table(source):
        raise InputError(f"{name} must be a DataFrame or a path, not {type(source).__name__}")
    if hasattr(source, "__arrow_c_stream__"):
        return open_table(pa.table(source).to_pandas(), name, is_name)
    matrix = as_array(source)
    if matrix.dtype == object and not matrix.ndim:
        raise InputError(f"{name} must list its rows, and a {type(source).__name__} does not")
    if len(matrix) == 2 < matrix.shape[1]:
        raise InputError(
            f"{name} has 2 rows of {matrix.shape[1]}, like an edge_index; give its transpose, or a "
            "DataFrame"
        )
    return Table(pd.DataFrame(matrix), name)


def _open_file(file: TextFile, is_name: IsName, is_list: bool) -> Table:
    name = str(file)
    try:
        if name.lower().endswith(".parquet"):  # which may be a folder of parts
            return open_table(pd.read_parquet(Path(name).expanduser()), name, is_name)
        content, suffix = file.unpacked()
        if suffix in (".parquet", *FEATHER):
            read = pd.read_parquet if suffix == ".parquet" else pd.read_feather
            return open_table(read(io.BytesIO(content)), name, is_name)
        if suffix in WORKBOOKS:
            return parse_delimited(_sheet_as_text(content, name), name, is_name, is_list, "\t")
    except InputError:
        raise
    except (ValueError, OSError, pa.ArrowException) as error:
        raise InputError(f"cannot read {name}: {error}") from None
    content = file.as_utf8(content)
    if suffix in JSON_LINES or re.match(rb"""\s*(\[\s*)?\{\s*["']""", content):
        return _parse_json(content, name)
    return parse_delimited(content, name, is_name, is_list, file.separator)


def _parse_json(content: bytes, name: str) -> Table:
    """An object on each line, or one list of objects."""
    is_list = re.match(rb"\s*\[", content)
    records, lines = list[dict](), list[int]()
    for line, text in enumerate([content] if is_list else content.split(b"\n"), 1):
        try:
            found = json.loads(text) if is_list else [json.loads(text)] if text.strip() else []
        except json.JSONDecodeError as error:
            raise InputError(
                f"{name}, line {line + error.lineno - 1}: not valid JSON ({error.msg}); JSON Lines "
                "has one object on each line, with double quotes"
            ) from None
        if not all(isinstance(each, dict) for each in found):
            raise InputError(f"{name}, line {line}: a row of JSON must be an object")
        records += found
        lines += [line] * len(found)
    # As objects, or a missing value would turn long whole numbers into rounded floats.
    return Table(pd.DataFrame(records, dtype=object), name, None if is_list else lines.__getitem__)


def _sheet_as_text(content: bytes, name: str) -> bytes:
    """A workbook's one sheet as text, in which titles and headers are found as in any file."""
    from python_calamine import CalamineError, load_workbook

    try:
        with load_workbook(io.BytesIO(content)) as book:
            sheets = (book.get_sheet_by_name(x, load_merged_cells=False) for x in book.sheet_names)
            cells = {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in sheets}
    except CalamineError as error:
        raise InputError(f"cannot read {name}: {error}") from None
    if len(filled := [title for title in cells if cells[title]]) > 1:
        raise InputError(
            f"{name} has the sheets {', '.join(filled)}; save the one to read as a file of its own"
        )
    text = io.StringIO()
    for row in cells[filled[0]] if filled else ():
        csv.writer(text, delimiter="\t", lineterminator="\n").writerow(map(plain_value, row))
    return text.getvalue().encode()
