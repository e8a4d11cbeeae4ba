"""Dates and times of day in text. A date is read by listed formats, and no part is filled in."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_CLOCK = (
    r"(?i)(?:^|[ t_,])(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d+))?)?"
    r"[\s\x{202f}]*(?:(?P<half>[ap])\.?m\.?)? ?(?:z|utc|gmt)?"
    r"(?: ?(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?(?: |$)"
)
_WEEKDAY = r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|\bat\b"
_MONTH = r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b"

# Formats of a date whose marks have become spaces.
_CERTAIN = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%b %d %y", "%Y %b %d", "%Y %m", "%b %Y")
_BY_ORDER = {
    "day": ("%d %m %Y", "%d %m %y", "%d %b %y"),
    "month": ("%m %d %Y", "%m %d %y"),
    "year": ("%y %m %d", "%y %b %d"),
}


def times_of_day(text: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """The nanoseconds from midnight UTC of the time of day in each value, and the rest of it."""
    cells = pa.array(text, pa.large_string())
    basic = r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)"  # ISO 8601 without its marks
    cells = pc.replace_substring_regex(cells, basic, r"\1-\2-\3T\4:\5:\6")
    parts = pc.extract_regex(cells, _CLOCK)

    def part(name: str) -> pa.Array:
        return pc.struct_field(parts, name).fill_null("")

    def number(digits: pa.Array) -> np.ndarray:
        return np.asarray(pc.utf8_lpad(digits, 1, "0").cast(pa.int64()))

    hour, half = number(part("hour")), np.asarray(pc.utf8_lower(part("half")))
    hour = np.where((half == "") | (hour > 12), hour, hour % 12 + 12 * (half == "p"))
    zone = 60 * number(part("hours")) + number(part("minutes"))
    minutes = (
        60 * hour + number(part("minute")) - np.where(np.asarray(part("sign")) == "-", -zone, zone)
    )
    fraction = number(pc.utf8_slice_codeunits(pc.utf8_rpad(part("fraction"), 9, "0"), 0, 9))
    rest = pc.utf8_trim_whitespace(
        pc.replace_substring_regex(cells, _CLOCK, " ", max_replacements=1)
    )
    return (60 * minutes + number(part("second"))) * 10**9 + fraction, rest.to_pandas()


def date_readings(text: pd.Series) -> dict[str, np.ndarray]:
    """The dates for each part that could come first: day, month or year. NaT where one is none."""
    codes, written = pd.factorize(text)
    words = pd.Series(written, dtype=str).str.lower()
    for pattern, replacement in (
        (r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3"),
        (r"(\d)(st|nd|rd|th)\b", r"\1"),
        (r"(\d)([a-z]{3})(\d)", r"\1 \2 \3"),
        (_WEEKDAY, " "),
        (_MONTH, r"\1"),
        (r"[-/.,\s]+", " "),
    ):
        words = words.str.replace(pattern, replacement, regex=True)
    words = words.str.strip()
    short = words.str.extract(r"^(\d\d) \w+ (\d\d)$").dropna()
    # 13.02.24 ends in its year if its days vary more than its years. 13-02-24 could be ISO.
    is_year_last = short[0].nunique() > short[1].nunique()
    is_year_last &= not written.str.contains(r"^\d\d-\d\d-\d\d$").any()
    readings = {}
    for first, formats in _BY_ORDER.items():
        if first != "year" or not is_year_last:
            dates = np.full(len(words), np.datetime64("NaT", "s"))
            for each in _CERTAIN + formats:
                if (unread := np.isnat(dates)).any():
                    dates[unread] = pd.to_datetime(words[unread], format=each, errors="coerce")
            readings[first] = dates[codes]
    return readings
