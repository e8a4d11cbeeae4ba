"""A table, and its columns as ids, numbers or times."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from graphrec.errors import InputError
from graphrec.tables.dates import times_of_day
from graphrec.tables.ids import IdColumn, id_array, ids_from_text
from graphrec.tables.numbers import may_be_thousands, to_numbers
from graphrec.tables.times import Times, UnreadableTime, plain_times, to_times

_log = logging.getLogger(__name__)

_ROUNDED_ID = r"\d[.,]\d+E\+\d\d"  # what a spreadsheet makes of a long number


@dataclass(frozen=True)
class Table:
    """Rows, with enough about their origin to point at one in a message."""

    frame: pd.DataFrame
    name: str
    line_of: Callable[[int], int] | None = None
    is_text: bool = False  # whether every cell is a file's text, whatever it spells
    padding: frozenset[int] = frozenset()  # columns with no name and no value
    roles: Mapping[str, int] = field(default_factory=dict)  # the position of each

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def header(self) -> list[str] | None:
        """The column names, unless they are only positions."""
        if pd.api.types.is_integer_dtype(self.frame.columns):
            return None
        return [str(name) for name in self.frame.columns]

    @property
    def spare(self) -> list[int]:
        """The positions of the columns that have no role."""
        taken = self.padding.union(self.roles.values())
        return [at for at in range(self.frame.shape[1]) if at not in taken]

    def column(self, position: int) -> pd.Series:
        return self.frame.iloc[:, position]

    def label(self, position: int) -> str:
        return (self.header and self.header[position]) or f"column {position}"

    def error(self, row: int, problem: str) -> InputError:
        place = f"line {self.line_of(row)}" if self.line_of else f"row {self.frame.index[row]}"
        return InputError(f"{self.name}, {place}: {problem}")

    def report(self, uses_spare: bool = False, **meanings: str) -> None:
        """Log in one line what was read as what, with the first value of each and its meaning."""
        if not (len(self) and _log.isEnabledFor(logging.INFO)):
            return
        parts = [
            f"{_noun(role)} = {self.label(at)} ({str(self.frame.iat[0, at])[:40]!r}"
            + (f" as {meanings[role]})" if role in meanings else ")")
            for role, at in self.roles.items()
        ]
        spare = ", ".join(map(self.label, self.spare))
        spare = spare and f"; {'metadata' if uses_spare else 'not using'}: {spare}"
        _log.info("%s: %s row(s); %s%s", self.name, f"{len(self):,}", ", ".join(parts), spare)

    def ids(self, role: str) -> IdColumn:
        codes, values = self._distinct(role)
        if not self.is_text:
            return IdColumn(codes, id_array(values))
        ids = ids_from_text(pa.array(values.array))
        if ids.dtype == object:
            is_broken = values.str.contains("\n", regex=False).to_numpy(bool)
            self._refuse(is_broken, codes, values, role, "runs over lines; is a quote unclosed?")
            is_rounded = values.str.fullmatch(_ROUNDED_ID).to_numpy(bool)
            self._refuse(is_rounded, codes, values, role, "has lost digits; save ids as text")
        return IdColumn(codes, ids)

    def numbers(self, role: str) -> np.ndarray:
        codes, values = self._distinct(role)
        numbers, is_count = to_numbers(values), role == "weight"
        problem = "may have a decimal comma or a thousands one, or such a point; write it as 1234"
        self._refuse(
            may_be_thousands(values, is_count), codes, values, role, problem + " or 1.2340"
        )
        is_usable = np.abs(numbers) < np.finfo(np.float32).max
        self._refuse(~is_usable, codes, values, role, "is not a finite number")
        if is_count:
            problem = "is negative; if that is a dislike, name the column as the rating"
            self._refuse(numbers < 0, codes, values, role, problem)
        return numbers.astype(np.float32)[codes]

    def times(self, time_format: str | None = None) -> Times:
        """Those of the role ``time``, with any ``time_of_day`` added."""
        at, codes = self.roles["time"], None
        # Nearly every time may be distinct, so the plain spellings skip the search for those.
        if time_format or (values := plain_times(self.column(at))) is None:
            codes, values = self._distinct("time")
        try:
            times = to_times(values, time_format, is_date="date" in self.label(at).lower())
        except UnreadableTime as error:
            row = error.position if codes is None else int(np.argmax(codes == error.position))
            raise self.error(row, str(error)) from None
        times = times if codes is None else times.take(codes)
        if "time_of_day" not in self.roles or (times.seconds % 86_400).any():
            return times
        codes, values = self._distinct("time_of_day")
        clock, rest = times_of_day(values.astype(str))
        self._refuse((rest != "").to_numpy(bool), codes, values, "time_of_day", "is not HH:MM")
        return times.plus(clock[codes])

    def _distinct(self, role: str) -> tuple[np.ndarray, pd.Series]:
        try:
            codes, distinct = _factorize(self.column(self.roles[role]))
        except (TypeError, pa.ArrowNotImplementedError):
            raise InputError(f"{self.name}: each {_noun(role)} must be a single value") from None
        values = pd.Series(distinct)
        if isinstance(values.dtype, pd.CategoricalDtype):
            values = values.astype(values.cat.categories.dtype)
        if self.is_text:
            values = values.str.strip()
        missing = codes < 0
        if (blank := (values == "").to_numpy(bool)).any():
            missing |= blank[codes]
        if missing.any():
            raise self.error(int(missing.argmax()), f"the {_noun(role)} is missing")
        return codes, values

    def _refuse(
        self, bad: np.ndarray, codes: np.ndarray, values: pd.Series, role: str, problem: str
    ) -> None:
        if bad.any():
            row = int(bad[codes].argmax())
            value = str(values[codes[row]])[:60]
            raise self.error(row, f"the {_noun(role)} {value!r} {problem}")


def _factorize(column: pd.Series) -> tuple[np.ndarray, Any]:
    """``pd.factorize``, without its copies where the column is Arrow's."""
    if column.dtype != pd.ArrowDtype(pa.string()) or column.hasnans or column.empty:
        return pd.factorize(column)
    chunks = column.array.__arrow_array__().dictionary_encode().chunks
    codes = np.concatenate([chunk.indices for chunk in chunks])
    return codes, pd.arrays.ArrowExtensionArray(chunks[-1].dictionary)


def _noun(role: str) -> str:
    """``trust.weight`` is a weight."""
    return role.rpartition(".")[2].replace("_", " ")
