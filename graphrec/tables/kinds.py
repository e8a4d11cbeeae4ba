"""What kind of value a column holds, judged from a sample. Reading it then checks every row."""

from typing import Literal

import numpy as np
import pandas as pd

from graphrec.tables.dates import date_readings, times_of_day
from graphrec.tables.numbers import to_numbers
from graphrec.tables.times import EARLIEST_UNIX_TIME, UnreadableTime, to_times

type Kind = Literal["date", "time_of_day", "number", "other"]

_SAMPLE = 1000


def sample(column: pd.Series) -> pd.Series:
    return column.iloc[:: len(column) // _SAMPLE + 1].dropna().reset_index(drop=True)


def kind_of(column: pd.Series) -> Kind:
    """The kind of most of its values."""
    if column.dtype.kind == "M":
        return "date"
    if not len(values := sample(column)):
        return "other"
    if np.isfinite(to_numbers(values)).mean() >= 0.5:
        return "number"
    text = values.astype(str).str.strip()
    if (is_short := text.str.fullmatch(r"(?s).{4,50}") & text.str.contains(r"\d")).mean() < 0.5:
        return "other"
    rest = times_of_day(text.where(is_short, "-"))[1]
    if (rest == "").mean() >= 0.5:
        return "time_of_day"
    readings = date_readings(rest).values()
    return "date" if any((~np.isnat(dates)).mean() >= 0.5 for dates in readings) else "other"


def is_numbered_time(column: pd.Series) -> bool:
    """Whether a column of numbers holds Unix times or compact dates, and so no counts."""
    numbers = to_numbers(sample(column))
    numbers = numbers[np.isfinite(numbers)]
    if np.median(np.unique(numbers)) >= EARLIEST_UNIX_TIME:
        return True
    try:
        return bool(np.median(to_times(pd.Series(numbers)).seconds) >= EARLIEST_UNIX_TIME)
    except UnreadableTime:  # dates, but in doubt or with a stray, which reading them reports
        return True


def is_scale(column: pd.Series) -> bool:
    """Whether a column holds a few small steps, as ratings and yes or no do."""
    numbers = to_numbers(sample(column))
    return bool(len(np.unique(numbers)) > 1 and ((abs(numbers) <= 10) & (numbers % 0.5 == 0)).all())
