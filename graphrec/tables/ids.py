"""Raw ids. They match by their text, and come back in the type that they went in."""

import json
from collections.abc import Iterable
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphrec.errors import InputError

# Text that a spreadsheet would run. It is written, and may be read, behind an apostrophe.
FORMULA = r"'*(=|[-+@\t\r].*[(|!*/+=&^])"
_WHOLE_NUMBER = r"^(0|-?[1-9][0-9]{0,17})$"


class IdColumn(NamedTuple):
    """Row ``r`` holds the id ``distinct[codes[r]]``."""

    codes: np.ndarray
    distinct: np.ndarray

    def raw(self) -> np.ndarray:
        return self.distinct[self.codes]


class Ids:
    """The distinct ids of one kind of node, in the order of their indices."""

    def __init__(self, raw: np.ndarray) -> None:
        self.raw = raw

    @classmethod
    def collect(cls, main: np.ndarray, *others: np.ndarray) -> "Ids":
        """The ids in any of the arrays, in an order that does not depend on the order given.

        Shorter text comes first, so whole numbers ascend whether or not they are strings.
        """
        return cls.number(_joined(main, *others))[0]

    @classmethod
    def number(cls, raw: np.ndarray) -> tuple["Ids", np.ndarray]:
        """:meth:`collect`, and the index of each value."""
        text = pa.table({"text": _arrow_text(raw)})
        text = text.append_column("length", pc.binary_length(text["text"]))
        order = pc.sort_indices(text, [("length", "ascending"), ("text", "ascending")])
        ordered = text["text"].take(order)
        is_first = np.ones(len(raw), bool)
        is_first[1:] = pc.not_equal(ordered[1:], ordered[:-1]).to_numpy()
        index = np.empty(len(raw), np.int64)
        index[order.to_numpy()] = is_first.cumsum() - 1
        return cls(raw[order.to_numpy()[is_first]]), index

    def __len__(self) -> int:
        return len(self.raw)

    @cached_property
    def _index(self) -> dict[str, int]:
        text = as_text(self.raw)
        if len(index := dict(zip(text, range(len(text)), strict=True))) < len(text):
            repeated = next(each for at, each in enumerate(text) if index[each] != at)
            raise InputError(f"raw_id holds {repeated!r} more than once")
        return index

    def find(self, values: np.ndarray) -> np.ndarray:
        """The index of each value, or -1."""
        found = map(self._index.get, as_text(values), repeat(-1))
        return np.fromiter(found, np.int64, len(values))

    def find_rows(self, column: IdColumn) -> np.ndarray:
        """The index of each row's id, or -1."""
        return self.find(column.distinct).take(column.codes)

    def respellings(self, values: np.ndarray) -> list[tuple[str, str]]:
        """Unknown values such as ``007`` or ``ANA``, each with the absent id that it resembles."""
        found = self.find(values)
        if (found >= 0).all():
            return []
        unknown, given = as_text(distinct(values[found < 0])), set(found.tolist())
        alike = zip(unknown, map(self._loose_index.get, loose_text(unknown)), strict=True)
        return [(text, str(self.raw[at])) for text, at in alike if not (at is None or at in given)]

    @cached_property
    def _loose_index(self) -> dict[str, int]:
        return dict(zip(loose_text(self.raw), range(len(self)), strict=True))

    def extended(self, values: np.ndarray) -> "Ids":
        """These ids at their indices, followed by those of ``values`` that are new."""
        new = values[self.find(values) < 0]
        return Ids(_joined(self.raw, Ids.collect(new).raw)) if len(new) else self

    def packed(self) -> np.ndarray:
        """For a file: integers as they are, and anything else as the bytes of JSON Lines."""
        if self.raw.dtype.kind == "i":
            return self.raw.astype(np.int64)
        plain = self.raw.tolist()
        if set(map(type, plain)) != {str}:
            plain = [each if isinstance(each, int | float) else str(each) for each in plain]
        lines = json.dumps(plain, separators=("\n", ":"))[1:-1] + "\n" * bool(plain)
        return np.frombuffer(lines.encode(), np.uint8)

    @classmethod
    def unpacked(cls, packed: np.ndarray) -> "Ids":
        if packed.dtype != np.uint8:
            return cls(packed)
        return cls(
            np.array(json.loads(b"[%b]" % packed.tobytes()[:-1].replace(b"\n", b",")), object)
        )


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


def _arrow_text(raw: np.ndarray) -> pa.Array:
    return pa.array(raw if raw.dtype.kind == "i" else as_text(raw)).cast(pa.large_string())


def _joined(main: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """Join arrays of ids. Where the main ones are strings, all become strings."""
    if pd.api.types.infer_dtype(main) == "string":
        return np.concatenate([main.astype(object), *map(as_text, others)])
    return np.concatenate([main, *others])
