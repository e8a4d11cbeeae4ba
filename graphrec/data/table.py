"""A table from a DataFrame or a file, and its columns as ids, numbers or times."""

import json
import os
import re
from codecs import BOM_UTF8
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from graphrec.data.delimited import decode, parse_delimited
from graphrec.data.ids import Ids, id_array
from graphrec.data.times import UnreadableTime, to_seconds
from graphrec.errors import InputError
from graphrec.ops.strings import factorize_strings

type Source = pd.DataFrame | str | os.PathLike[str]

# Text that a spreadsheet would run. It is written, and may be read, behind an apostrophe.
FORMULA = r"'*(=|[-+@\t\r].*[(|!*/+=&^])"
_LONG_COLUMN = 500_000  # rows, from which loading a kernel pays
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_SERIAL_1970, _SERIAL_2100 = 25_569, 73_051  # the day numbers that spreadsheets keep dates as
_WHOLE_NUMBER = r"^(0|-?[1-9][0-9]{0,17})$"


class IdColumn(NamedTuple):
    """Row ``r`` holds the id ``distinct[codes[r]]``."""

    codes: np.ndarray
    distinct: np.ndarray

    def raw(self) -> np.ndarray:
        return self.distinct[self.codes]

    def indices(self, ids: Ids) -> Tensor:
        """Each row's index among ``ids``, or -1."""
        return torch.from_numpy(ids.find(self.distinct).numpy().take(self.codes))


@dataclass(frozen=True)
class Table:
    """Rows, with enough about their origin to point at one in a message."""

    frame: pd.DataFrame
    name: str
    line_of: Callable[[int], int] | None = None  # set when every cell is a file's text

    @property
    def width(self) -> int:
        return self.frame.shape[1]

    @property
    def header(self) -> list[str] | None:
        """The column names, unless they are only positions."""
        if pd.api.types.is_integer_dtype(self.frame.columns):
            return None
        return [str(name) for name in self.frame.columns]

    def error(self, row: int, problem: str) -> InputError:
        place = f"line {self.line_of(row)}" if self.line_of else f"row {self.frame.index[row]}"
        return InputError(f"{self.name}, {place}: {problem}")

    def ids(self, position: int, role: str) -> IdColumn:
        codes, values = self._distinct(position, role)
        if self.line_of is None:
            return IdColumn(codes, id_array(values))
        return IdColumn(codes, ids_from_text(pa.array(values.array)))

    def numbers(self, position: int, role: str) -> np.ndarray:
        codes, values = self._distinct(position, role)
        numbers = _to_numbers(values)
        if not pd.api.types.is_numeric_dtype(values):
            grouped = values.astype(str).str.fullmatch(r"[1-9]\d{0,2},\d{3}").to_numpy(bool)
            if grouped.any() and grouped.sum() == values.astype(str).str.contains(",").sum():
                problem = "may have a decimal comma or a thousands one; write it without a comma"
                self._refuse(grouped, codes, values, role, problem)
        usable = np.abs(numbers) < np.finfo(np.float32).max
        self._refuse(~usable, codes, values, role, "is not a finite number")
        if role == "weight":
            self._refuse(numbers < 0, codes, values, role, "is negative")
        return numbers.astype(np.float32)[codes]

    def times(self, position: int) -> np.ndarray:
        codes: np.ndarray | slice = slice(None)
        # Nearly every time may be distinct, so the plain spellings skip the search for those.
        if (values := _plain_times(self.frame.iloc[:, position])) is None:
            codes, values = self._distinct(position, "time")
        if pd.api.types.is_datetime64_any_dtype(values):
            return to_seconds(values)[codes]
        numbers = _to_numbers(values)
        is_named_date = "date" in str(self.frame.columns[position]).lower()
        if is_named_date and ((numbers >= _SERIAL_1970) & (numbers < _SERIAL_2100)).all():
            return np.round((numbers - _SERIAL_1970) * 86_400).astype(np.int64)[codes]
        try:
            return to_seconds(pd.Series(numbers) if np.isfinite(numbers).all() else values)[codes]
        except UnreadableTime as error:
            row = int(np.argmax(codes == error.position))
            raise self.error(row, str(error)) from None

    def peek(self, position: int) -> np.ndarray:
        """The column's values as numbers, NaN where they are not."""
        column = self.frame.iloc[:, position]
        if (plain := _plain_times(column)) is None:
            return _to_numbers(pd.Series(column.dropna().unique()))
        return np.full(1, np.nan) if plain.dtype.kind == "M" else plain.to_numpy(np.float64)

    def _distinct(self, position: int, role: str) -> tuple[np.ndarray, pd.Series]:
        try:
            codes, distinct = _factorize(self.frame.iloc[:, position])
        except TypeError:
            raise InputError(f"{self.name}: each {role} must be a single value") from None
        values = pd.Series(distinct)
        if isinstance(values.dtype, pd.CategoricalDtype):
            values = values.astype(values.cat.categories.dtype)
        if self.line_of:
            values = values.str.strip()
        missing = codes < 0
        if (blank := (values == "").to_numpy(bool)).any():
            missing |= blank[codes]
        if missing.any():
            raise self.error(int(missing.argmax()), f"the {role} is missing")
        return codes, values

    def _refuse(
        self, bad: np.ndarray, codes: np.ndarray, values: pd.Series, role: str, problem: str
    ) -> None:
        if bad.any():
            row = int(bad[codes].argmax())
            raise self.error(row, f"the {role} '{values[codes[row]]}' {problem}")


def _factorize(column: pd.Series) -> tuple[np.ndarray, Any]:
    if len(column) > _LONG_COLUMN and isinstance(column.array, pd.arrays.ArrowExtensionArray):
        text = pa.chunked_array(column.array.__arrow_array__())
        if text.type in (pa.string(), pa.large_string()) and not text.null_count:
            codes, distinct = factorize_strings(text)
            return codes, pd.arrays.ArrowExtensionArray(distinct)
    return pd.factorize(column)


def _plain_times(column: pd.Series) -> pd.Series | None:
    """The column as whole numbers or datetimes, if every cell is one or is its ISO spelling."""
    if column.hasnans:
        return None
    if column.dtype.kind in "iM":
        return column
    if isinstance(column.array, pd.arrays.ArrowExtensionArray) and column.dtype.kind in "OU":
        for kind in pa.int64(), pa.timestamp("us"), pa.timestamp("us", "UTC"):
            with suppress(pa.ArrowException):
                cells = column.array.__arrow_array__()
                cells[:100].cast(kind)  # fails sooner
                return cells.cast(kind).to_pandas()
    return None


def _to_numbers(values: pd.Series) -> np.ndarray:
    if not pd.api.types.is_numeric_dtype(values):
        text = values.astype(str).str.strip().str.replace(",", ".")
        values = pd.to_numeric(text, errors="coerce")
    return values.to_numpy(np.float64, na_value=np.nan)


def ids_from_text(text: pa.Array) -> np.ndarray:
    """A file's ids: integers if that keeps the text of every one, or else strings."""
    if len(text) and pc.all(pc.ends_with(text, ".0")).as_py():  # a column of floats, written out
        whole = ids_from_text(pc.utf8_slice_codeunits(text, 0, -2))
        if whole.dtype.kind == "i":
            return whole
    if pc.all(pc.match_substring_regex(text, _WHOLE_NUMBER), min_count=0).as_py():
        return np.array(text.cast(pa.int64()))
    if pc.any(pc.starts_with(text, "'")).as_py():
        text = pc.replace_substring_regex(text, f"(?s)^'({FORMULA})", r"\1")
    return np.array(text.to_numpy(zero_copy_only=False))


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """A text file's content, decompressed if its name says so."""
    path = Path(path).expanduser()
    if not path.exists() or path.is_dir():
        raise InputError(f"{path} {'is a folder' if path.is_dir() else 'does not exist'}")
    try:
        with path.open("rb") as file:
            codec = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}.get(path.suffix.lower())
            content = pa.input_stream(file, codec).read() if codec else file.read()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    if b"\0" in content:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8 CSV")
    return content.removeprefix(BOM_UTF8)


def read_text(path: str | os.PathLike[str], errors: str = "strict") -> str:
    return decode(read_bytes(path), os.fspath(path), errors)


def _sheet_as_text(path: str) -> str:
    """A workbook's one sheet as CSV, in which titles and headers are found as in any other file."""
    from python_calamine import CalamineError

    try:
        sheets = pd.read_excel(
            Path(path).expanduser(),
            None,
            header=None,
            dtype=object,
            na_filter=False,
            engine="calamine",
        )
    except CalamineError as error:
        raise InputError(f"cannot read {path}: {error}") from None
    filled = {name: sheet for name, sheet in sheets.items() if not sheet.empty}
    if len(filled) > 1:
        raise InputError(
            f"{path} has the sheets {', '.join(filled)}; save the one to read as a file of its own"
        )
    return "".join(sheet.to_csv(sep="\t", header=False, index=False) for sheet in filled.values())


def read_table(
    source: Source,
    name: str,
    is_column_name: Callable[[str], bool],
    *,
    min_width: int = 2,
    errors: str = "strict",
) -> Table:
    """Open a DataFrame, or a Parquet, JSON Lines, Excel or delimited file."""
    if isinstance(source, pd.DataFrame):
        named_index = any(level not in (None, *source.columns) for level in source.index.names)
        return Table(source.reset_index(allow_duplicates=True) if named_index else source, name)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"{name} must be a DataFrame or a path, not {type(source).__name__}")
    name = os.fspath(source)
    try:
        if name.lower().endswith(".parquet"):
            return read_table(pd.read_parquet(Path(name).expanduser()), name, is_column_name)
        if name.lower().endswith(_WORKBOOKS):
            content = _sheet_as_text(name).encode()
        else:
            content = read_bytes(name) if errors == "strict" else read_text(name, errors).encode()
        if re.match(rb'\s*\{\s*"', content):
            lines = decode(content, name).split("\n")
            return Table(pd.DataFrame([json.loads(line) for line in lines if line.strip()]), name)
    except InputError:
        raise
    except (ValueError, OSError) as error:
        raise InputError(f"cannot read {name}: {error}") from None
    parsed = parse_delimited(content, name, is_column_name, min_width)
    return Table(parsed.frame, name, parsed.line_of)
