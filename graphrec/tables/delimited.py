"""Delimited text, parsed by Arrow. It gives every row or an error that names a line."""

import re
from collections.abc import Iterator
from functools import reduce
from itertools import islice

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from graphrec.errors import InputError
from graphrec.tables.dialect import Dialect, IsName, Row, find_dialect, rows
from graphrec.tables.quotes import QUOTED, with_sound_quotes
from graphrec.tables.table import Table

_UNIT_SEPARATOR = "\x1f"  # stands in for "::", because Arrow takes one character
_BLOCK, _QUOTED_BLOCK = 1 << 20, 1 << 24  # a row must fit in one


def parse_delimited(
    content: bytes, name: str, is_name: IsName, is_list: bool, separator: str | None
) -> Table:
    """UTF-8 text as a table of strings, whose columns are positions where there is no header."""
    dialect = find_dialect(content, name, is_name, is_list, separator)
    header, width = dialect.header, dialect.width

    def data_rows() -> Iterator[Row]:
        return (r for r in rows(content, dialect.separator, dialect.start) if r.cells != header)

    try:
        table = _without_filler(_parse(content, dialect, name), header)
    except pa.ArrowInvalid as error:
        if odd := next((row for row in data_rows() if len(row.cells) != width), None):
            hint = "; if a line is a user and their items, use format='adjacency' or --format"
            raise InputError(
                f"{name}, line {odd.line}: {len(odd.cells)} fields where other rows have {width}"
                + (hint + " adjacency") * (header is None)
            ) from None
        raise InputError(f"{name} is not a table: {error}") from None
    # Spreadsheets pad their rows with empty cells.
    is_blank = [_is_blank(column[:100]) and _is_blank(column) for column in table.columns]
    if header is not None:
        if any(header[width:]) or not all(is_blank[len(header) :]):
            line = content.count(b"\n", 0, dialect.start)
            raise InputError(
                f"{name}, line {line}: the header has {len(header)} fields and the rows {width}"
            )
        header = (header + [""] * width)[:width]
    frame = table.to_pandas(types_mapper=pd.ArrowDtype).set_axis(header or range(width), axis=1)
    padding = {at for at in range(width) if is_blank[at] and not (header and header[at])}
    return Table(
        frame,
        name,
        line_of=lambda row: next(islice(data_rows(), row, None)).line,
        is_text=True,
        padding=frozenset(padding),
    )


def _parse(content: bytes, dialect: Dialect, name: str) -> pa.Table:
    separator, start = dialect.separator, dialect.start
    names = [str(position) for position in range(dialect.width)]
    if not re.compile(rb"\S").search(content, start):
        return pa.table(dict.fromkeys(names, pa.array([], pa.string())))
    has_quotes = content.find(b'"', start) >= 0
    if separator == "::" or (separator == " " and _is_unevenly_spaced(content)):
        above = b"\n" * content.count(b"\n", 0, start)  # so that lines keep their numbers
        content, start = above + _respelled(content[start:], separator, has_quotes), len(above)
        separator = _UNIT_SEPARATOR if separator == "::" else separator
    if has_quotes:
        content, start = with_sound_quotes(content, separator, start, name), 0
    return csv.read_csv(
        pa.BufferReader(pa.py_buffer(content)[start:]),
        csv.ReadOptions(column_names=names, block_size=_QUOTED_BLOCK if has_quotes else _BLOCK),
        csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=has_quotes,
            invalid_row_handler=lambda row: (
                "error" if row.text.strip(separator + " \t") else "skip"
            ),
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )


def _is_blank(cells: pa.ChunkedArray) -> bool:
    return not pc.any(pc.not_equal(cells, "")).as_py()


def _is_unevenly_spaced(content: bytes) -> bool:
    return content.startswith(b" ") or any(gap in content for gap in (b"  ", b"\t", b" \n", b"\n "))


def _respelled(content: bytes, separator: str, has_quotes: bool) -> bytes:
    """With one character between the cells, and quoted cells as they are."""
    if separator == "::" and not has_quotes:
        return content.replace(b"::", _UNIT_SEPARATOR.encode())
    if separator == "::":
        pattern, single = rb"((?:^|(?<=::))%b(?=::|$))|(::)" % QUOTED, _UNIT_SEPARATOR.encode()
    else:
        pattern, single = rb"((?<!\S)%b(?!\S))|^[ \t]+|[ \t]+$|([ \t]+)" % QUOTED, b" "
    return re.sub(pattern, lambda x: x[1] or single * bool(x[2]), content, flags=re.MULTILINE)


def _without_filler(table: pa.Table, header: list[str] | None) -> pa.Table:
    """Drop the rows that are empty, and those that repeat the header where files were joined."""
    fillers = [[""] * table.num_columns, *([header] if header else [])]
    first = pc.utf8_trim_whitespace(table[0])
    if not any(pc.any(pc.equal(first, filler[0])).as_py() for filler in fillers):
        return table
    for filler in fillers:
        cells = zip(map(pc.utf8_trim_whitespace, table.columns), filler, strict=False)
        table = table.filter(reduce(pc.or_, (pc.not_equal(*pair) for pair in cells)))
    return table
