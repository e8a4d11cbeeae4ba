"""Times as Unix seconds and nanoseconds. One that has two readings is refused."""

import re
from contextlib import suppress
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from graphrec.errors import InputError
from graphrec.tables.dates import date_readings, times_of_day
from graphrec.tables.numbers import to_numbers

type Moment = int | float | str | date | np.datetime64

EARLIEST_UNIX_TIME = 10**8  # 1973. Smaller numbers count steps, or are no Unix times at all.

_UNITS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_DAY_1970, _DAY_2100 = 25_569, 73_051  # the numbers that spreadsheets keep dates as
_COMPACT = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_SAMPLE = 1000


class Times(NamedTuple):
    seconds: np.ndarray
    nanoseconds: np.ndarray  # within each second

    def take(self, rows: np.ndarray) -> "Times":
        return Times(self.seconds[rows], self.nanoseconds[rows])

    def plus(self, nanoseconds: np.ndarray) -> "Times":
        carried, rest = np.divmod(self.nanoseconds + nanoseconds, 10**9)
        return Times(self.seconds + carried, rest)


class UnreadableTime(InputError):
    """The value at ``position`` is no time, or not only one."""

    def __init__(self, values: pd.Series, position: int, problem: str, example: str) -> None:
        super().__init__(
            f"the time '{values.iloc[position]}' {problem}; correct it, state the format as in "
            f"time_format={example!r} or --time-format {example}, or ignore the column with "
            "columns={'time': None}"
        )
        self.position = position


class AmbiguousTime(UnreadableTime):
    """It has two readings."""


def spelled(seconds: int) -> str:
    """A time for a message."""
    return str(np.datetime64(int(seconds), "s")).replace("T", " ").removesuffix(" 00:00:00")


def to_times(values: pd.Series, time_format: str | None = None, is_date: bool = False) -> Times:
    """From datetimes, dates as text, or numbers, none missing. A time with no zone is UTC.

    Args:
        time_format: A pattern of ``strptime``, a Unix unit, or ``"days"`` for day numbers.
        is_date: Whether the column's name says that it holds dates, and so no counts of steps.
    """
    if time_format not in (None, "days", *_UNITS) and "%" not in str(time_format):
        raise InputError(
            f"time_format must be a pattern such as '%d/%m/%Y', 'days' or one of "
            f"{', '.join(_UNITS)}, not {time_format!r}"
        )
    if values.dtype.kind == "M" or pd.api.types.infer_dtype(values) in ("datetime", "date"):
        return _from_datetimes(pd.to_datetime(values, utc=True, cache=False))
    if time_format and "%" in time_format:
        return _by_pattern(values, time_format)
    if (plain := plain_times(values)) is not None and plain.dtype.kind == "M":
        return _from_datetimes(plain)
    numbers = to_numbers(values) if plain is None else plain.to_numpy(np.int64)
    is_number = np.isfinite(numbers) & (np.abs(numbers) < 2**63)
    if not is_number.all() and (time_format or is_number.mean() > 0.5):
        raise UnreadableTime(values, int(is_number.argmin()), "is no number like the others", "s")
    if not is_number.all():
        return _from_text(values, values.astype(str))
    return (
        _in_unit(numbers, time_format) if time_format else _from_numbers(values, numbers, is_date)
    )


def plain_times(values: pd.Series) -> pd.Series | None:
    """The values as whole numbers or datetimes, if every one is that or its ISO spelling."""
    if values.hasnans:
        return None
    if values.dtype.kind in "iM":
        return values
    with suppress(pa.ArrowException, OverflowError):
        cells = pa.array(values)
        if pa.types.is_integer(cells.type):
            return cells.cast(pa.int64()).to_pandas()
        is_text = cells.type in (pa.string(), pa.large_string())
        for kind in (pa.int64(), pa.timestamp("us"), pa.timestamp("us", "UTC")) * is_text:
            with suppress(pa.ArrowException):
                cells[:100].cast(kind)  # fails sooner
                return cells.cast(kind).to_pandas()
    return None


def to_instant(value: Moment, near: int) -> tuple[int, int]:
    """The seconds and nanoseconds of one time, among data of which ``near`` is a time.

    Where the data counts steps a number is a step. Otherwise four digits of text are a year.
    """
    if pd.isna(value) or value in (np.inf, -np.inf):
        raise InputError(f"{value} is no moment")
    values, time_format = pd.Series([value]), None
    if abs(near) < EARLIEST_UNIX_TIME and abs(to_numbers(values)[0]) < EARLIEST_UNIX_TIME:
        time_format = "s"
    elif isinstance(value, str) and re.fullmatch(r"\d{4}", value.strip()):
        time_format = "%Y"
    try:
        seconds, nanoseconds = to_times(values, time_format)
    except UnreadableTime as error:
        raise InputError(f"{str(error).partition(';')[0]}; write it as YYYY-MM-DD") from None
    return int(seconds[0]), int(nanoseconds[0])


def to_moment(value: Moment, near: int) -> int:
    """The whole seconds of :func:`to_instant`."""
    return to_instant(value, near)[0]


def _from_datetimes(moments: pd.Series) -> Times:
    if isinstance(moments.dtype, pd.ArrowDtype):
        moments = pa.array(moments).to_pandas()
    exact = moments.dt.tz_convert(None).to_numpy() if moments.dt.tz else moments.to_numpy()
    return _in_unit(exact.view(np.int64), np.datetime_data(exact.dtype)[0])


def _in_unit(numbers: np.ndarray, unit: str) -> Times:
    if unit == "days":  # to the millisecond, which is as fine as a spreadsheet keeps them
        numbers, unit = np.round((numbers - _DAY_1970) * 86_400_000.0), "ms"
    if unit == "s" and numbers.dtype.kind == "i":
        return Times(np.array(numbers), np.zeros(len(numbers), np.int32))
    seconds, rest = np.divmod(numbers, _UNITS[unit])
    return Times(seconds.astype(np.int64), (rest * (10**9 // _UNITS[unit])).astype(np.int32))


def _by_pattern(values: pd.Series, pattern: str) -> Times:
    numbers = to_numbers(values) if pd.api.types.is_numeric_dtype(values) else None
    text = (values if numbers is None else pd.Series(numbers.astype(np.int64))).astype(str)
    if re.fullmatch(r"(%[YymdHMS])+", pattern):  # as a number, it has lost its leading zero
        text = text.str.zfill(len(pattern) + 2 * pattern.count("Y"))
    try:
        moments = pd.to_datetime(text.str.strip(), format=pattern, utc=True, errors="coerce")
    except (ValueError, re.error) as error:
        raise InputError(f"time_format: {error}") from None
    if moments.hasnans:
        position = int(moments.isna().to_numpy().argmax())
        raise UnreadableTime(values, position, f"does not follow the format {pattern}", pattern)
    return _from_datetimes(moments)


def _from_numbers(values: pd.Series, numbers: np.ndarray, is_date: bool) -> Times:
    """Compact dates, a spreadsheet's day numbers, Unix times in one unit, or steps."""
    sample = numbers[:: len(numbers) // _SAMPLE + 1]
    sample = sample[sample > 0] if (sample > 0).any() else sample
    if pattern := _compact_pattern(sample):
        if pattern != "%d%m%Y":
            return _by_pattern(pd.Series(numbers), pattern)
        digits = pd.Series(numbers.astype(np.int64)).astype(str).str.zfill(8)
        return _from_text(values, digits.str.replace(r"^(..)(..)", r"\1 \2 ", regex=True))
    is_day = (numbers >= _DAY_1970) & (numbers < _DAY_2100)
    if is_date and is_day.all():
        return _in_unit(numbers, "days")
    if not is_date and is_day.any() and (is_day | (numbers == 0)).all():
        at = int(is_day.argmax())
        day = spelled(_in_unit(numbers[at : at + 1], "days").seconds[0])
        problem = f"could be a spreadsheet's day number ({day}) or a count of seconds ('s')"
        raise AmbiguousTime(values, at, problem, "days")
    bounds = EARLIEST_UNIX_TIME * np.array(list(_UNITS.values()))
    usual = int(np.searchsorted(bounds, np.median(np.abs(sample)), side="right")) - 1
    if usual < 0 and is_date:
        raise UnreadableTime(values, int(is_day.argmin()), "is no date", "s")
    unit = list(_UNITS)[usual := max(usual, 0)]
    size = np.abs(numbers)
    # Smaller numbers than any unit's, such as 0, are placeholders and keep their place in order.
    is_other = (size >= bounds[0]) & (size < bounds[usual])
    if unit != "ns":
        is_other |= size >= bounds[usual + 1]
    if is_other.any():
        problem = f"is in another unit than the others, which are in {unit!r}"
        raise UnreadableTime(values, int(is_other.argmax()), problem, unit)
    return _in_unit(numbers, unit)


def _compact_pattern(sample: np.ndarray) -> str | None:
    """The pattern of the dates without marks, such as 20240305, that most of the numbers are."""
    if not len(sample) or (sample % 1).any() or np.median(sample) < 10**6:
        return None
    whole = sample.astype(np.int64)
    digits = len(str(int(np.median(whole))))
    year = whole // 10 ** (digits - 4)
    if digits in _COMPACT and ((year >= 1900) & (year < 2100)).mean() > 0.5:
        dates = pd.to_datetime(whole.astype(str), format=_COMPACT[digits], errors="coerce")
        if dates.notna().mean() > 0.5:
            return _COMPACT[digits]
    first, second, year = whole // 10**6, whole // 10**4 % 100, whole % 10**4
    is_date = (np.minimum(first, second) >= 1) & (np.maximum(first, second) <= 31)
    return "%d%m%Y" if (is_date & (year >= 1900) & (year < 2100)).mean() > 0.5 else None


def _from_text(values: pd.Series, text: pd.Series) -> Times:
    clock, rest = times_of_day(text.str.strip())
    readings = date_readings(rest)
    whole = {first: dates for first, dates in readings.items() if not np.isnat(dates).any()}
    if not whole:
        at = int(min((np.isnat(dates) for dates in readings.values()), key=np.sum).argmax())
        problem = "is not a date spelled like the others" if rest[at] else "has no date"
        raise UnreadableTime(values, at, problem, "%d/%m/%Y")
    (first, dates), *others = whole.items()
    seconds = dates.view(np.int64)
    for other, their_dates in others:
        if (differs := dates != their_dates).any():
            at = int(differs.argmax())
            both = (spelled(each.view(np.int64)[at]) for each in (dates, their_dates))
            problem = f"could have its {first} or its {other} first ({' or '.join(both)})"
            raise AmbiguousTime(values, at, problem, _day_first(str(values.iloc[at])))
    return Times(seconds, np.zeros_like(seconds)).plus(clock)


def _day_first(example: str) -> str:
    """The pattern that reads a date like this one with its day first."""
    if not (found := re.match(r"\d\d?(\D?)(\d\d?|[A-Za-z]{3})\D?(\d{4}|\d\d)", example)):
        return "%d/%m/%Y"
    month, year = "%m" if found[2].isdigit() else "%b", "%Y" if len(found[3]) == 4 else "%y"
    clock = example[found.end() :]
    for part in "%H", "%M", "%S":
        clock = re.sub(r"\d+", part, clock, count=1)
    return found[1].join(["%d", month, year]) + clock
