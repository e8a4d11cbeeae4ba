"""The numbering of one kind of node."""

from functools import cached_property
from itertools import repeat

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from graphrec.errors import InputError
from graphrec.tables import IdColumn
from graphrec.tables.ids import as_text, distinct, loose_text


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

    def find_rows(self, column: IdColumn) -> Tensor:
        """The index of each row's id, or -1."""
        return torch.from_numpy(self.find(column.distinct).numpy().take(column.codes))

    def respellings(self, values: np.ndarray) -> list[tuple[str, str]]:
        """Unknown values such as ``007`` or ``ANA``, each with the absent id that it resembles."""
        found = self.find(values).numpy()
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
        new = values[self.find(values).numpy() < 0]
        return Ids(_joined(self.raw, Ids.collect(new).raw)) if len(new) else self


def _arrow_text(raw: np.ndarray) -> pa.Array:
    return pa.array(raw if raw.dtype.kind == "i" else as_text(raw)).cast(pa.large_string())


def _joined(main: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """Join arrays of ids. Where the main ones are strings, all become strings."""
    if pd.api.types.infer_dtype(main) == "string":
        return np.concatenate([main.astype(object), *map(as_text, others)])
    return np.concatenate([main, *others])
