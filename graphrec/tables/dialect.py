"""How delimited text is laid out: its separator, and any title and header above the rows."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from graphrec.errors import InputError
from graphrec.tables.quotes import QUOTED

SEPARATORS = ("\t", "::", ";", ",", "|", " ")  # in the order in which they win a tie

_EQUALS = {"::", ";", ","}  # each of which may as well stand inside a cell
_SAMPLE_ROWS, _TITLE_ROWS = 200, 10
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*|,\d+)?|\.\d+)([eE][+-]?\d+)?")

type IsName = Callable[[str], bool]  # whether a cell is a known name of a column


class Row(NamedTuple):
    line: int  # on which it begins
    end: int  # the offset of the next row
    cells: list[str]


class Dialect(NamedTuple):
    separator: str
    width: int
    header: list[str] | None
    start: int  # the offset of the first row of data


def find_dialect(
    content: bytes, name: str, is_name: IsName, is_list: bool, separator: str | None
) -> Dialect:
    """From the first rows. In a plain list (``is_list``) a whole line may be one cell."""
    start = 0
    if hint := re.match(rb'"?sep=([\t -~])"?\n', content):  # Excel's way to name the separator
        separator, start = separator or hint[1].decode(), hint.end()
    if separator is not None and not re.fullmatch(r"[\t !#-~]|::", separator):
        raise InputError(f"a separator is one ASCII character or '::', not {separator!r}")
    samples = {
        each: list(islice(rows(content, each, start), _SAMPLE_ROWS))
        for each in ([separator] if separator else SEPARATORS)
    }
    separator = separator or _choose_separator(samples, name, is_name, is_list)
    if not (sample := samples.get(separator) or list(islice(rows(content, separator), 200))):
        raise InputError(f"{name} has no rows")
    header, above = _preamble(sample, name, is_name)
    width = _usual_width(sample[above:] or sample)
    return Dialect(separator, width, header, sample[above - 1].end if above else start)


def rows(content: bytes, separator: str, start: int = 0) -> Iterator[Row]:
    """The rows that are not empty. This is slow, and serves the first rows and error messages."""
    line, cells = content.count(b"\n", 0, start) + 1, []
    for cell in _cell(separator).finditer(content, start):
        text = cell["quoted"][1:-1].replace(b'""', b'"') if cell["quoted"] else cell["plain"]
        cells.append(text.decode().strip())
        if cell["last"]:
            if any(cells):
                yield Row(line, cell.end(), cells)
            line, start, cells = line + content.count(b"\n", start, cell.end()), cell.end(), []


@cache
def _cell(separator: str) -> re.Pattern[bytes]:
    gap, between = (
        (rb"[ \t]*+", rb"[ \t]") if separator == " " else (b" *+", re.escape(separator).encode())
    )
    text = rb"(?P<quoted>%b)|(?P<plain>[^\n]*?)" % QUOTED
    if separator == " ":
        return re.compile(rb"%b(?:%b)(?:(?P<last>%b\n)|%b)" % (gap, text, gap, between))
    return re.compile(rb"%b(?:%b)%b(?:(?P<last>\n)|%b)" % (gap, text, gap, between))


def _choose_separator(
    samples: dict[str, list[Row]], name: str, is_name: IsName, is_list: bool
) -> str:
    """The one that cuts out a header of known names, or else rows of equal width."""
    fit = {each: _evenness(sample) for each, sample in samples.items()}
    tops = [(each, row.cells) for each in SEPARATORS[:-1] for row in samples[each][:_TITLE_ROWS]]
    named = [(each, cells) for each, cells in tops if len(cells) > 1 and _is_named(cells, is_name)]
    fitting = [each for each, cells in named if len(cells) == _usual_width(samples[each])]
    # A header that the rows do not fit must be reported, and not be skipped as a title.
    if by_header := fitting + [each for each, cells in named if sum(map(is_name, cells)) > 1]:
        return by_header[0]
    best = max(fit, key=fit.__getitem__)
    is_spaced = any(sum(map(is_name, row.cells)) > 1 for row in samples[" "][:1])
    if is_list and not is_spaced and (best == " " or fit[best] < 1):
        return "\x1f"  # which no text holds, so that a line is a cell
    if fit[best] < 1 or best not in _EQUALS:
        return best
    others = [each for each in samples if each != best and fit[each] == 1]
    for other in others:
        if "," in (best, other):  # in "1;2;3,5" and "1 2 3,5" the comma is a decimal one
            plain = best if other == "," else other
            cells = (cell for row in samples[plain][1:] or samples[plain] for cell in row.cells)
            bare = (cell for cell in cells if plain not in cell)  # the others were in quotes
            if all(_NUMBER.fullmatch(cell) for cell in bare if "," in cell) and (
                plain in _EQUALS or _usual_width(samples[plain]) > 2
            ):
                return plain
        if other in _EQUALS:
            readings = (f"at {each!r} into {samples[each][-1].cells}" for each in (best, other))
            raise InputError(
                f"{name}, line {samples[best][-1].line}: could be cut {' or '.join(readings)}; "
                f"say which with separator={other!r} or --separator '{other}'"
            )
    return best


def _usual_width(sample: list[Row]) -> int:
    # Later rows win a tie, because titles come first.
    return Counter(len(row.cells) for row in reversed(sample)).most_common(1)[0][0]


def _evenness(sample: list[Row]) -> float:
    """The share of rows that have the same number of cells, above one. Nearly all counts as 1."""
    if not sample or (width := _usual_width(sample)) == 1:
        return 0.0
    widths = [len(row.cells) for row in sample]
    below_title = widths[min(widths.index(width), len(widths) // 2) :]
    share = below_title.count(width) / len(below_title)
    return 1.0 if share > 0.9 else share


def _preamble(sample: list[Row], name: str, is_name: IsName) -> tuple[list[str] | None, int]:
    """The header, if there is one, and the number of rows above the data."""
    width = _usual_width(sample)
    for at, (_, _, cells) in enumerate(sample[:_TITLE_ROWS]):
        if cells[0] == "#" and len(cells) == width + 1 and is_name(cells[1]):
            return cells[1:], at + 1
        is_full = len(cells) == width and all(cells)
        if _is_named(cells, is_name) and (len(cells) == width or len(sample) == at + 1):
            return cells, at + 1
        if is_full and not cells[0].startswith("#"):
            break
    for at, (line, _, cells) in enumerate(sample):
        if len(cells) > 1 and sum(map(is_name, cells)) == len(cells):
            return cells, at + 1  # of another width than the rows, which the caller reports
        if len(cells) != width and cells[0].startswith(("#", "%")):
            continue
        below = [row.cells for row in sample[at + 1 :] if len(row.cells) == width]
        below = [row for row in below if any(row[1:])] or below
        numbered = [all(map(_has_digit, column)) for column in zip(*below, strict=True)]
        # A title is a lone cell that cannot be what is left of a row.
        if (
            not any(cells[1:])
            and width > 1
            and any(numbered[:1])
            and not _has_digit(cells[0].split()[0])
        ):
            continue
        if len(cells) != width or width == 1 or any(re.search(r"\d\d|^\d", c) for c in cells):
            return None, at
        columns = zip(cells, zip(*below, strict=True), strict=False)
        if any(title and all(map(_NUMBER.fullmatch, column)) for title, column in columns):
            return cells, at + 1
        if any(numbered) and not any(map(_has_digit, cells)):
            if any(map(is_name, cells)):
                return cells, at + 1
            if len(below) == 1:
                return None, at
            raise InputError(
                f"{name}, line {line}: {', '.join(cells)} could be a header or the first row; "
                f"name its columns with columns= or --columns ROLE={cells[0]}, or add a header"
            )
        return None, at
    return None, len(sample)


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _is_named(cells: list[str], is_name: IsName) -> bool:
    # One everyday word, such as "book", could as well be an id.
    if any(map(_NUMBER.fullmatch, cells)):
        return False
    known = set(filter(is_name, cells))
    return len(known) >= min(2, len(cells)) or any(re.search("(?i)user|item|id$", c) for c in known)
