"""Writing result tables, in which text stays text."""

import gzip
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from graphrec.atomic import replacing
from graphrec.errors import InputError
from graphrec.tables.ids import FORMULA, as_text
from graphrec.tables.sources import FEATHER, JSON_LINES, WORKBOOKS

_NOT_WRITTEN = (*FEATHER, *JSON_LINES, *WORKBOOKS, ".json", ".zip", ".bz2", ".xz", ".zst")


def format_of(out: Path) -> str:
    """The suffix that says what to write. A name that promises any other format is refused."""
    name = out.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix in _NOT_WRITTEN or name.endswith(".parquet.gz"):
        raise InputError(f"cannot write {out}: name it .csv, .tsv, .csv.gz or .parquet")
    return suffix


def write_table(frames: Iterable[pd.DataFrame], out: Path | None) -> None:
    """Stream frames as one table: CSV to standard output, or atomically a file as it is named."""
    if out is None:
        _write_text(frames, sys.stdout.buffer, ",")
        return
    suffix = format_of(out)
    with replacing(out) as scratch, ExitStack() as stack:
        if suffix == ".parquet":
            writer = None
            for table in map(_as_arrow, frames):
                writer = writer or stack.enter_context(parquet.ParquetWriter(scratch, table.schema))
                writer.write_table(table)
        else:
            opener: Any = gzip.open if out.suffix.lower() == ".gz" else open
            file = stack.enter_context(opener(scratch, "wb"))
            _write_text(frames, file, "\t" if suffix == ".tsv" else ",")


def _as_arrow(frame: pd.DataFrame) -> pa.Table:
    columns = {str(name): frame[name].to_numpy() for name in frame.columns}
    return pa.table(
        {
            name: pa.array(as_text(values), pa.string())
            if values.dtype == object
            else pa.array(values, from_pandas=True)  # NaN is an empty cell
            for name, values in columns.items()
        }
    )


def _write_text(frames: Iterable[pd.DataFrame], file: Any, separator: str) -> None:
    for number, table in enumerate(map(_as_arrow, frames)):
        if number == 0:
            file.write(separator.join(table.column_names).encode() + b"\n")
        needs_quotes = False
        for at, text in enumerate(table.columns):
            if text.type == pa.string():
                safe = pc.replace_substring_regex(text, f"(?s)^({FORMULA})", r"'\1")
                table = table.set_column(at, table.field(at), safe)
                marked = pc.match_substring_regex(text, f'[{separator}"\r\n]')
                needs_quotes |= bool(pc.any(marked).as_py())
        quoting = "needed" if needs_quotes else "none"  # Arrow's "needed" quotes every string
        options = csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=quoting)
        csv.write_csv(table, file, options)
