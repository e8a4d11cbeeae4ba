"""Delimited text as people save it: finds the separator, any title and any header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from graphrec.errors import InputError

_DOUBLE_COLON = "\x1f"  # stands in for "::", because parsers take one character
_SEPARATORS = (_DOUBLE_COLON, "\t", ";", ",", "|", " ")
_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 1 << 18
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*|,\d+)?|\.\d+)([eE][+-]?\d+)?")

Row = tuple[int, list[str]]  # the line on which it ends, and its cells


@dataclass(frozen=True)
class Delimited:
    """A table of strings, with the positions as column names where there was no header."""

    frame: pd.DataFrame
    line_of: Callable[[int], int]


def parse_delimited(
    text: str, name: str, is_column_name: Callable[[str], bool], min_width: int
) -> Delimited:
    """Split ``text`` into a table. ``is_column_name`` recognises the cells of a header."""
    text, separator = _normalised(text, min_width)
    sample = _sample(text, separator)
    if not sample:
        raise InputError(f"{name} has no rows")
    width = _usual_width(sample)
    header, first_line = _preamble(sample, is_column_name)

    def rows() -> Iterator[Row]:
        return (row for row in _rows(text, separator) if row[0] > first_line and row[1] != header)

    body = text.split("\n", first_line)[-1] if text.count("\n") >= first_line else ""
    if not body.strip():
        raise InputError(f"{name} has a header but no rows")
    try:
        table = _without_filler(_parse(body, separator, width), header)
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


def _normalised(text: str, min_width: int) -> tuple[str, str]:
    """The text with plain line ends and one-character separators, and its separator."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if hint := re.match(r'"?sep=(.)"?\n', text):  # Excel's own way to name the separator
        return "\n" + text[hint.end() :], hint[1]
    start = text[:_SAMPLE_CHARACTERS]
    samples = {each: _sample(_spelled_with(each, start), each) for each in _SEPARATORS}
    separator = max(_SEPARATORS, key=lambda each: _fit(samples[each]))
    # In "1 2 3,5" the comma is a decimal one.
    spaced = samples[" "][1:] or samples[" "]
    if separator == "," and spaced and _fit(spaced) == 1 and all(map(_is_numbers, spaced)):
        separator = " "
    # In a plain list, a space belongs to the id.
    if min_width == 1 and (separator == " " or _fit(samples[separator]) < 0.9):
        separator = _DOUBLE_COLON
        return text, separator
    return _spelled_with(separator, text), separator


def _spelled_with(separator: str, text: str) -> str:
    if separator == _DOUBLE_COLON:
        return text.replace("::", _DOUBLE_COLON)
    if separator == " " and (
        any(gap in text for gap in ("  ", "\t", " \n", "\n ")) or " " in (text[:1], text[-1:])
    ):
        return re.sub(r'(?m)("[^"\n]*")|^[ \t]+|[ \t]+$|([ \t]+)', _one_space, text)
    return text


def _one_space(gap: re.Match[str]) -> str:
    return gap[1] or (" " if gap[2] else "")


def _rows(text: str, separator: str) -> Iterator[Row]:
    quote = None if separator == _DOUBLE_COLON and separator in text else '"'
    reader = csv.reader(io.StringIO(text), delimiter=separator, quotechar=quote)
    for cells in reader:
        if any(cells := [cell.strip() for cell in cells]):
            yield reader.line_num, cells


def _sample(text: str, separator: str) -> list[Row]:
    if len(text) >= _SAMPLE_CHARACTERS:
        text = text[:_SAMPLE_CHARACTERS].rpartition("\n")[0]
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


def _parse(body: str, separator: str, width: int) -> pa.Table:
    names = [str(position) for position in range(width)]
    return arrow_csv.read_csv(
        pa.BufferReader((body + "\n").encode()),
        arrow_csv.ReadOptions(column_names=names),
        arrow_csv.ParseOptions(
            delimiter=separator,
            quote_char=False if separator == _DOUBLE_COLON and width > 1 else '"',
            newlines_in_values='"' in body,
            invalid_row_handler=lambda row: (
                "error" if row.text.strip(separator + " \t") else "skip"
            ),
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )


def _without_filler(table: pa.Table, header: list[str] | None) -> pa.Table:
    """Drop the rows that are empty, and those that repeat the header where files were joined."""
    for filler in [""] * table.num_columns, header or ():
        differs = False
        for column, cell in zip(table.columns, filler, strict=False):
            differs = pc.or_(differs, pc.not_equal(pc.ascii_trim_whitespace(column), cell))
            if pc.all(differs).as_py():
                break
        else:
            table = table.filter(differs) if filler else table
    return table
