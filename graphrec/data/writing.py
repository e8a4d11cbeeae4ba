"""Tables as CSV in which text stays text."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from graphrec.atomic import replacing
from graphrec.data.ids import as_text
from graphrec.data.table import FORMULA
from graphrec.processes import is_first_process


def write_csv(frames: Iterable[pd.DataFrame], out: Path | None) -> None:
    """Stream frames under one header, to standard output or atomically to a file."""
    if not is_first_process():
        return
    if out is None:
        _stream(frames, sys.stdout.buffer)
        return
    with replacing(out) as scratch, scratch.open("wb") as file:
        _stream(frames, file)


def _stream(frames: Iterable[pd.DataFrame], file: BinaryIO) -> None:
    for number, frame in enumerate(frames):
        if number == 0:
            file.write(",".join(map(str, frame.columns)).encode() + b"\n")
        columns, needs_quotes = {}, False
        for name in frame.columns:
            values = frame[name].to_numpy()
            if values.dtype == object:
                text = pa.array(as_text(values), pa.string())
                values = pc.replace_substring_regex(text, f"(?s)^({FORMULA})", r"'\1")
                needs_quotes |= bool(pc.any(pc.match_substring_regex(text, '[,"\r\n]')).as_py())
            columns[str(name)] = pa.array(values, from_pandas=True)  # NaN is an empty cell
        quoting = "needed" if needs_quotes else "none"  # Arrow's "needed" quotes every string
        options = csv.WriteOptions(include_header=False, quoting_style=quoting)
        csv.write_csv(pa.table(columns), file, options)
