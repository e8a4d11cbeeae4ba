"""Delimited text as people save it: finds the separator, any title and any header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import islice

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from graphrec.errors import InputError

_DOUBLE_COLON = "\x1f"  # stands in for "::", because parsers take one character
_SEPARATORS = (_DOUBLE_COLON, "\t", ";", ",", "|", " ")
_SAMPLE_ROWS = 200
_SAMPLE_BYTES = 1 << 18
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*|,\d+)?|\.\d+)([eE][+-]?\d+)?")

Row = tuple[int, list[str]]  # the line on which it ends, and its cells


@dataclass(frozen=True)
class Delimited:
    """A table of strings, with the positions as column names where there was no header."""

    frame: pd.DataFrame
    line_of: Callable[[int], int]


def decode(content: bytes, name: str, errors: str = "strict") -> str:
    try:
        return content.decode("utf-8", errors)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}, line {line}: not UTF-8 text; save it as UTF-8 CSV") from None


def parse_delimited(
    content: bytes, name: str, is_column_name: Callable[[str], bool], min_width: int
) -> Delimited:
    """Split UTF-8 text into a table. ``is_column_name`` recognises the cells of a header.

    A file may be large, so only its start is decoded, and the rest is copied only if it must be.
    """
    content, separator = _normalised(content, name, min_width)
    sample = _sample(_start(content, name), separator)
    if not sample:
        raise InputError(f"{name} has no rows")
    width = _usual_width(sample)
    header, first_line = _preamble(sample, is_column_name)

    def rows() -> Iterator[Row]:
        every = _rows(decode(content, name), separator)
        return (row for row in every if row[0] > first_line and row[1] != header)

    skipped = sum(map(len, islice(io.BytesIO(content), first_line)))
    if not re.compile(rb"\S").search(content, skipped):
        raise InputError(f"{name} has a header but no rows")
    try:
        table = _without_filler(_parse(content, skipped, separator, width), header)
    except pa.ArrowInvalid as error:
        for line, cells in rows():
            if len(cells) != width:
                raise InputError(
                    f"{name}, line {line}: {len(cells)} fields where other rows have {width}"
                ) from None
        raise InputError(f"{name} is not a table: {error}") from None
    frame = table.to_pandas(types_mapper=pd.ArrowDtype)
    if header is not None and len(header) > width and not any(header[width:]):
        header = header[:width]
    if header is not None and len(header) != width:
        raise InputError(
            f"{name}, line {first_line}: the header has {len(header)} fields and the rows {width}"
        )
    frame.columns = pd.Index(header or range(width))
    # Spreadsheets pad their rows with empty cells.
    unused = [
        not (header and header[at]) and not pc.any(pc.not_equal(column, "")).as_py()
        for at, column in enumerate(table.columns)
    ]
    frame = frame.loc[:, [not empty for empty in unused]]
    return Delimited(frame, lambda row: next(islice(rows(), row, None))[0])


def _start(content: bytes, name: str) -> str:
    """Whole lines from the start."""
    is_whole = len(content) <= _SAMPLE_BYTES
    return decode(content if is_whole else content[:_SAMPLE_BYTES].rpartition(b"\n")[0], name)


def _normalised(content: bytes, name: str, min_width: int) -> tuple[bytes, str]:
    """The content with plain line ends and one-character separators, and its separator."""
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not content.endswith(b"\n"):
        content += b"\n"
    if hint := re.match(rb'"?sep=([\t -~])"?\n', content):  # Excel's way to name the separator
        return content[hint.end() - 1 :], hint[1].decode()
    start = _start(content, name).encode()
    samples = {each: _sample(_spelled_with(each, start).decode(), each) for each in _SEPARATORS}
    separator = max(_SEPARATORS, key=lambda each: _fit(samples[each]))
    # In "1 2 3,5" the comma is a decimal one.
    spaced = samples[" "][1:] or samples[" "]
    if separator == "," and spaced and _fit(spaced) == 1 and all(map(_is_numbers, spaced)):
        separator = " "
    # In a plain list, a space belongs to the id.
    if min_width == 1 and (separator == " " or _fit(samples[separator]) < 0.9):
        separator = _DOUBLE_COLON
        return content, separator
    return _spelled_with(separator, content), separator


def _spelled_with(separator: str, content: bytes) -> bytes:
    if separator == _DOUBLE_COLON:
        return content.replace(b"::", _DOUBLE_COLON.encode())
    if separator == " " and (
        any(gap in content for gap in (b"  ", b"\t", b" \n", b"\n ")) or content.startswith(b" ")
    ):
        return re.sub(rb'(?m)("[^"\n]*")|^[ \t]+|[ \t]+$|([ \t]+)', _one_space, content)
    return content


def _one_space(gap: re.Match[bytes]) -> bytes:
    return gap[1] or (b" " if gap[2] else b"")


def _rows(text: str, separator: str) -> Iterator[Row]:
    quote = None if separator == _DOUBLE_COLON and separator in text else '"'
    reader = csv.reader(io.StringIO(text), delimiter=separator, quotechar=quote)
    for cells in reader:
        if any(cells := [cell.strip() for cell in cells]):
            yield reader.line_num, cells


def _sample(text: str, separator: str) -> list[Row]:
    try:
        return list(islice(_rows(text, separator), _SAMPLE_ROWS))
    except csv.Error:  # an unclosed quote under this separator
        return []


def _usual_width(sample: list[Row]) -> int:
    # Later rows win a tie, because titles come first.
    return Counter(len(cells) for _, cells in reversed(sample)).most_common(1)[0][0]


def _fit(sample: list[Row]) -> float:
    """The share of rows that a separator cuts into the same number, above one, of cells."""
    if not sample or (width := _usual_width(sample)) == 1:
        return 0.0
    widths = [len(cells) for _, cells in sample]
    below_title = widths[min(widths.index(width), len(widths) // 2) :]
    share = below_title.count(width) / len(below_title)
    return 1.0 if share > 0.9 else share


def _is_numbers(row: Row) -> bool:
    return all(_NUMBER.fullmatch(cell) for cell in row[1])


def _preamble(
    sample: list[Row], is_column_name: Callable[[str], bool]
) -> tuple[list[str] | None, int]:
    """The header, if there is one, and the number of lines before the data."""
    width = _usual_width(sample)
    skipped = 0
    for at, (line, cells) in enumerate(sample):
        below = sample[at + 1 :]
        if cells[0] == "#" and len(cells) == width + 1 and is_column_name(cells[1]):
            return cells[1:], line
        is_title = len(cells) == 1 < width and not _NUMBER.fullmatch(cells[0])
        is_comment = len(cells) != width and cells[0].startswith(("#", "%"))
        if not (is_title or is_comment or _header_follows(below, width, is_column_name)):
            return (cells, line) if _is_header(cells, below, is_column_name) else (None, skipped)
        skipped = line
    return None, skipped


def _is_header(cells: list[str], below: list[Row], is_column_name: Callable[[str], bool]) -> bool:
    """Whether a row is made of known column names, or of words that stand above numbers."""
    if any(_NUMBER.fullmatch(cell) for cell in cells):
        return False
    if _is_named(cells, is_column_name):
        return True
    columns = zip(*(row for _, row in below if len(row) == len(cells)), strict=True)
    return (
        len(cells) > 1
        and any(
            title and all(_NUMBER.fullmatch(cell) for cell in column)
            for title, column in zip(cells, columns, strict=False)
        )
        and not any(re.search(r"\d\d", cell) for cell in cells)
    )


def _is_named(cells: list[str], is_column_name: Callable[[str], bool]) -> bool:
    # One everyday word, such as "book", could as well be an id.
    known = {cell for cell in cells if is_column_name(cell)}
    return len(known) >= min(2, len(cells)) or any(re.search("(?i)user|item|id$", c) for c in known)


def _header_follows(rows: list[Row], width: int, is_column_name: Callable[[str], bool]) -> bool:
    """Whether an unmistakable header lies close below, with no row of numbers before it."""
    for _, cells in rows[:10]:
        if len(cells) == width and _is_named(cells, is_column_name):
            return True
        if len(cells) == width and all(cells):
            return False
    return False


def _parse(content: bytes, skipped: int, separator: str, width: int) -> pa.Table:
    names = [str(position) for position in range(width)]
    return arrow_csv.read_csv(
        pa.BufferReader(pa.py_buffer(content)[skipped:]),
        arrow_csv.ReadOptions(column_names=names),
        arrow_csv.ParseOptions(
            delimiter=separator,
            quote_char=False if separator == _DOUBLE_COLON and width > 1 else '"',
            newlines_in_values=content.find(b'"', skipped) >= 0,
            invalid_row_handler=lambda row: (
                "error" if row.text.strip(separator + " \t") else "skip"
            ),
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )


def _without_filler(table: pa.Table, header: list[str] | None) -> pa.Table:
    """Drop the rows that are empty, and those that repeat the header where files were joined."""
    fillers = [[""] * table.num_columns, *([header] if header else [])]
    first = pc.ascii_trim_whitespace(table[0])
    if not any(pc.any(pc.equal(first, filler[0])).as_py() for filler in fillers):
        return table
    for filler in fillers:
        cells = zip(map(pc.ascii_trim_whitespace, table.columns), filler, strict=False)
        table = table.filter(reduce(pc.or_, (pc.not_equal(*pair) for pair in cells)))
    return table
