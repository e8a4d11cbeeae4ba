"""Cells that hold several values: friends, genres and other metadata."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from graphrec.tables.ids import as_text
from graphrec.tables.layouts import name_key

_NOTHING = ("", "none", "null", "nan", "n/a", "#n/a", "\\n")
_LIST_NAMES = ("categories", "genres", "tags", "keywords", "labels", "topics")
_YES, _NO = ("1", "1.0", "true", "yes"), ("0", "0.0", "false", "no")


def flattened(column: pd.Series) -> pd.Series:
    """The values in a column's cells and in any lists there, as text, by row number."""
    found = [(row, v) for row, cell in enumerate(column.to_numpy(object)) for v in _leaves(cell)]
    values = np.fromiter((value for _, value in found), object, len(found))
    return pd.Series(as_text(values), np.array([row for row, _ in found], int), dtype=object)


def split_at(text: pd.Series, separator: str) -> pd.Series:
    return text.str.split(separator, regex=False).explode().str.strip()


def metadata_values(column: pd.Series, label: str) -> pd.Series:
    """The values that describe each row, as text, by row number.

    Lists, ``a|b`` and lists at commas give several. In a column of yes and no, only yes is one.
    """
    text = split_at(flattened(column), " " if label.endswith(":token_seq") else "|")
    if name_key(label) in _LIST_NAMES or _has_comma_lists(text):
        text = split_at(text, ",")
    lower = text.str.lower()
    is_value = ~lower.isin(_NOTHING)
    if lower[is_value].isin(_YES + _NO).all():
        is_value = lower.isin(_YES)
    return text[is_value]


def _has_comma_lists(text: pd.Series) -> bool:
    """Whether what follows a comma also begins cells, as it does not in "Usual Suspects, The"."""
    parts = text.drop_duplicates().str.split(",", regex=False)
    later = parts.str[1:].explode().dropna().astype(str).str.strip()
    return len(later) > 0 and later.isin(parts.str[0].str.strip()).mean() >= 0.25


def _leaves(cell: object) -> Iterator[object]:
    if isinstance(cell, Mapping):
        yield from (f"{key}: {leaf}" for key, value in cell.items() for leaf in _leaves(value))
    elif pd.api.types.is_list_like(cell):
        for value in cell:  # type: ignore[attr-defined]
            yield from _leaves(value)
    elif not pd.isna(cell):
        yield cell
