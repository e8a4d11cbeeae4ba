"""Sparse rows in NumPy, for code that must run without torch. See ``Rows`` for tensors."""

from typing import Any, NamedTuple

import numpy as np

_CHEAP_COPY = 1 << 22  # numbers


class Csr(NamedTuple):
    """Compressed sparse rows: row ``r`` holds ``columns[ptr[r]:ptr[r + 1]]``."""

    ptr: np.ndarray
    columns: np.ndarray

    @classmethod
    def of(cls, rows: Any) -> "Csr":
        """From a ``Rows`` of tensors."""
        return cls(*(part.cpu().numpy() for part in rows))

    @classmethod
    def of_row(cls, columns: np.ndarray) -> "Csr":
        return cls(np.array([0, len(columns)]), columns.astype(np.int64, copy=False))

    @classmethod
    def from_pairs(cls, rows: np.ndarray, columns: np.ndarray, count: int) -> "Csr":
        """The distinct columns of each of ``count`` rows, in ascending order."""
        bits = int(columns.max(initial=0)).bit_length()
        keys = np.sort(rows.astype(np.int64) << bits | columns)
        keys = keys[np.diff(keys, prepend=-1) > 0]
        return cls(keys.searchsorted(np.arange(count + 1) << bits), keys & (1 << bits) - 1)

    @property
    def lengths(self) -> np.ndarray:
        return self.ptr[1:] - self.ptr[:-1]

    def owners(self) -> np.ndarray:
        """The row of each entry."""
        return np.arange(len(self.ptr) - 1).repeat(self.lengths)

    def places(self) -> np.ndarray:
        """Each entry's place in its row, from 0."""
        return np.arange(len(self.columns)) - self.ptr[:-1].repeat(self.lengths)

    def holds(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Whether each row has the column beside it, given ascending columns. -1 is never held."""
        keys, wanted = np.append(self.owners() << 32 | self.columns, 1 << 62), rows << 32 | columns
        return keys[keys.searchsorted(wanted)] == wanted

    def keep(self, entries: np.ndarray) -> "Csr":
        """Only the entries that a mask keeps."""
        kept = np.flatnonzero(entries)
        return Csr(kept.searchsorted(self.ptr), self.columns[kept])

    def within(self, columns: np.ndarray) -> "Csr":
        """Only the given ascending columns, numbered by their place among them."""
        kept = self.keep(np.isin(self.columns, columns))
        return Csr(kept.ptr, columns.searchsorted(kept.columns))

    def union(self, other: "Csr") -> "Csr":
        rows = np.concatenate([self.owners(), other.owners()])
        return Csr.from_pairs(
            rows, np.concatenate([self.columns, other.columns]), len(self.ptr) - 1
        )

    def locate(self, rows: np.ndarray) -> "Csr":
        """:meth:`select`, with the positions of the entries in place of their columns."""
        starts = self.ptr[rows]
        lengths = self.ptr[rows + 1] - starts
        ptr = np.concatenate([[0], lengths.cumsum()])
        return Csr(ptr, np.arange(ptr[-1]) + (starts - ptr[:-1]).repeat(lengths))

    def select(self, rows: np.ndarray) -> "Csr":
        """The given rows, in the given order."""
        if len(rows) == 1:  # one request, which a slice serves soonest
            return Csr.of_row(self.columns[self.ptr[rows[0]] : self.ptr[rows[0] + 1]])
        ptr, entries = self.locate(rows)
        return Csr(ptr, self.columns[entries].astype(np.int64, copy=False))

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Each row's sum of a value for each entry."""
        sums, is_filled = np.zeros(len(self.ptr) - 1, np.float32), self.lengths > 0
        sums[is_filled] = np.add.reduceat(values, self.ptr[:-1][is_filled])
        return sums

    def times(self, table: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
        """The product with a dense float32 ``table``. ``weight`` has a number for each entry."""
        columns = self.columns
        weight = np.ones(len(columns), np.float32) if weight is None else weight.astype(np.float32)
        if table.shape[1] == 1:
            return self.sums(weight * table[:, 0].take(columns))[:, None]
        if len(self.ptr) == 2 and len(columns) * table.shape[1] < _CHEAP_COPY:  # loads no kernel
            return weight[None] @ table[columns]
        from graphrec.ops.csr_product import csr_product

        if not table.flags.c_contiguous and len(columns) < len(table):
            table, columns = table[columns], np.arange(len(columns))
        return csr_product(self.ptr, columns, weight, table)
