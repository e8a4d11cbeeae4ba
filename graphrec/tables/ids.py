"""Raw ids. They match by their text, and come back in the type that they went in."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphrec.errors import InputError

# Text that a spreadsheet would run. It is written, and may be read, behind an apostrophe.
FORMULA = r"'*(=|[-+@\t\r].*[(|!*/+=&^])"
_WHOLE_NUMBER = r"^(0|-?[1-9][0-9]{0,17})$"


def as_array(values: Any) -> np.ndarray:
    """An array, or a tensor on any device, as an array."""
    return values.detach().cpu().numpy() if hasattr(values, "detach") else np.asarray(values)


def id_array(values: Any) -> np.ndarray:
    """One id or several as an array of integers or of objects. Whole floats become integers."""
    if isinstance(values, pd.DataFrame):
        raise InputError("expected ids, such as one column of the DataFrame")
    if isinstance(values, str | bytes):
        values = np.array([values], object)
    elif not isinstance(values, pd.Series | pd.Index):
        if hasattr(values, "__array__") and not isinstance(values, np.datetime64):
            values = np.atleast_1d(as_array(values))
        else:
            values = np.fromiter(values if isinstance(values, Iterable) else [values], object)
    if values.ndim != 1:
        raise InputError(f"expected a flat list of ids, not one of shape {values.shape}")
    if pd.isna(values).any():
        raise InputError("an id is missing")
    found = np.asarray(values)
    if pd.api.types.infer_dtype(found) == "string":
        return found.astype(object)
    if found.dtype.kind == "f":
        rounded = found[np.abs(found) > 2.0 ** (np.finfo(found.dtype).nmant + 1)]
        if len(rounded):
            raise InputError(
                f"the id {rounded[0]} is a float too long to have kept its digits; load ids as "
                "integers or text"
            )
    if found.dtype.kind != "i":
        found = np.fromiter(map(plain_value, values), object)
        if not all(type(value) is int and abs(value) < 2**63 for value in found):
            return found
    return found.astype(np.int64)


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


def as_text(raw: np.ndarray) -> np.ndarray:
    """The text by which each id matches."""
    if pd.api.types.infer_dtype(raw) == "string":
        return raw
    if raw.dtype.kind == "i":
        return np.fromiter(map(str, raw.tolist()), object, len(raw))
    return np.fromiter((str(plain_value(value)) for value in raw), object)


def loose_text(raw: np.ndarray) -> np.ndarray:
    """The text without what programs add or change: case, spaces, leading zeros and ``.0``."""
    text = pc.utf8_lower(pc.utf8_trim_whitespace(pa.array(as_text(raw), pa.large_string())))
    return pc.replace_substring_regex(text, r"^0*(\d+x?)(\.0)?$", r"\1").to_numpy(False)


def distinct(raw: np.ndarray) -> np.ndarray:
    """The first of each id, in the order given."""
    return raw if len(raw) < 2 else raw[~pd.Index(as_text(raw), dtype=object).duplicated()]


def plain_value(value: Any) -> object:
    """As one of Python's own types. A whole float is an integer."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, np.number | np.str_) or (hasattr(value, "detach") and not value.ndim):
        value = value.item()
    return int(value) if isinstance(value, float) and value.is_integer() else value
