"""Times, however they are written, as Unix seconds."""

import warnings
from datetime import date

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from graphrec.errors import InputError

Moment = int | float | str | date | np.datetime64

_LATEST_SECONDS = 1e11  # the year 5138; as milliseconds, 1973


class UnreadableTime(InputError):
    """One value of several that is no time, or not only one."""

    def __init__(self, position: int, value: object, problem: str) -> None:
        super().__init__(
            f"the time '{value}' {problem}; write it as YYYY-MM-DD, or ignore the column with "
            "columns time=None"
        )
        self.position = position


def to_seconds(values: pd.Series) -> np.ndarray:
    """Unix seconds from datetimes, dates as text, or Unix times in any unit. Naive is UTC."""
    if pd.api.types.is_numeric_dtype(values):
        return _from_numbers(values.to_numpy(np.float64))
    if values.dtype.kind == "M" or pd.api.types.infer_dtype(values) in (
        "datetime64",
        "datetime",
        "date",
    ):
        return _seconds(pd.to_datetime(values, utc=True, cache=False))
    return _from_text(values.astype(str))


def to_moment(value: Moment) -> int:
    """One time, in any spelling that a time column may have."""
    if isinstance(value, str) and value.lstrip("-").replace(".", "", 1).isdecimal():
        value = float(value)
    if pd.isna(value) or value in (np.inf, -np.inf):
        raise InputError(f"{value} is no moment")
    return int(to_seconds(pd.Series([value]))[0])


def _seconds(moments: pd.Series) -> np.ndarray:
    return moments.dt.tz_localize(None).to_numpy().astype("datetime64[s]").astype(np.int64)


def _from_numbers(numbers: np.ndarray) -> np.ndarray:
    for spelling, scale in ("%Y%m%d", 1), ("%Y%m%d%H%M%S", 1e6):
        if ((numbers > 19e6 * scale) & (numbers < 21e6 * scale)).all():
            moments = _parse(pd.Series(numbers.astype(np.int64)).astype(str), spelling)
            if moments.notna().all():
                return _seconds(moments)
    unit, some = 1.0, np.unique(np.abs(numbers[:: len(numbers) // 100_000 + 1]))
    while len(some) and np.median(some) / unit > _LATEST_SECONDS:
        unit *= 1000
    return np.floor(numbers / unit).astype(np.int64)


def _parse(text: pd.Series, spelling: str, day_first: bool = False) -> pd.Series:
    return pd.to_datetime(text, format=spelling, dayfirst=day_first, utc=True, errors="coerce")


def _from_text(text: pd.Series) -> np.ndarray:
    moments = _parse(text, "ISO8601")
    if moments.notna().all():
        return _seconds(moments)
    unread = moments.isna()
    with warnings.catch_warnings(action="ignore"):  # pandas remarks on the order that it guessed
        readings = [_read_in_order(text[unread], day_first) for day_first in (False, True)]
    whole = [reading for reading in readings if reading.notna().all()]
    if not whole:
        position = int(min((each.isna() for each in readings), key=sum).idxmax())
        raise UnreadableTime(position, text[position], "is not a date spelled like the others")
    if (differs := whole[0] != whole[-1]).any():
        position = int(differs.idxmax())
        raise UnreadableTime(position, text[position], "could have its day or its month first")
    seconds = _seconds(moments)
    seconds[unread] = _seconds(whole[0])
    return seconds


def _read_in_order(text: pd.Series, day_first: bool) -> pd.Series:
    """Read dates with the day before or after the month; NaT where that cannot be."""
    fields = text.str.extract(r"^(\d{1,2})[-/. ](\d{1,2})[-/. ]\d{2}").astype(float)
    in_doubt = bool(fields[0].notna().any())
    spelling = guess_datetime_format(text.iloc[0], dayfirst=day_first and in_doubt)
    moments = _parse(text, spelling or "mixed", day_first and in_doubt)
    if moments.isna().any():
        moments = _parse(text, "mixed", day_first and in_doubt)
    # pandas swaps day and month for a value that does not fit, and makes dates of bare words.
    return moments.mask((fields[int(day_first)] > 12) | (text.str.count(r"\d") < 3))
