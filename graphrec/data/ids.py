"""Raw ids. They match by their text, and come back in the type that they went in."""

from collections.abc import Iterable
from functools import cached_property
from itertools import repeat

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from graphrec.errors import InputError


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

    def find(self, values: np.ndarray) -> Tensor:
        """The index of each value, or -1."""
        found = map(self._index.get, as_text(values), repeat(-1))
        return torch.from_numpy(np.fromiter(found, np.int64, len(values)))

    def extended(self, values: np.ndarray) -> "Ids":
        """These ids at their indices, followed by those of ``values`` that are new."""
        new = values[self.find(values).numpy() < 0]
        return Ids(_joined(self.raw, Ids.collect(new).raw)) if len(new) else self


def id_array(values: object) -> np.ndarray:
    """One id or several as an array of integers or of objects. Whole floats become integers."""
    if isinstance(values, pd.DataFrame):
        raise InputError("expected ids, such as one column of the DataFrame")
    if isinstance(values, Tensor):
        values = values.cpu().numpy()
    if isinstance(values, np.ndarray):
        values = np.atleast_1d(values)
    elif isinstance(values, str | bytes) or not isinstance(values, Iterable):
        values = [values]
    if not isinstance(values, np.ndarray | pd.Series | pd.Index):
        values = np.fromiter(values, object)
    if values.ndim != 1:
        raise InputError(f"expected a flat list of ids, not one of shape {values.shape}")
    if pd.isna(values).any():
        raise InputError("an id is missing")
    found = np.asarray(values)
    kind = pd.api.types.infer_dtype(found)
    if kind == "string":
        return found.astype(object)
    if found.dtype.kind != "i":
        found = np.fromiter(map(_plain, values), object)
        if not all(type(value) is int and abs(value) < 2**63 for value in found):
            return found
    return found.astype(np.int64)


def as_text(raw: np.ndarray) -> np.ndarray:
    """The text by which each id matches."""
    if pd.api.types.infer_dtype(raw) == "string":
        return raw
    if raw.dtype.kind == "i":
        return np.fromiter(map(str, raw.tolist()), object, len(raw))
    return np.fromiter((str(_plain(value)) for value in raw), object)


def distinct(raw: np.ndarray) -> np.ndarray:
    """The first of each id, in the order given."""
    return raw if len(raw) < 2 else raw[~pd.Index(as_text(raw), dtype=object).duplicated()]


def _arrow_text(raw: np.ndarray) -> pa.Array:
    return pa.array(raw if raw.dtype.kind == "i" else as_text(raw)).cast(pa.large_string())


def _plain(value: object) -> object:
    if isinstance(value, np.number | np.str_):
        value = value.item()
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _joined(main: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """Join arrays of ids. Where the main ones are strings, all become strings."""
    if pd.api.types.infer_dtype(main) == "string":
        return np.concatenate([main.astype(object), *map(as_text, others)])
    return np.concatenate([main, *others])
