"""Results as CSV."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from graphrec.atomic import check_writable, replacing
from graphrec.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def check_output(out: Path | None, *inputs: Path | str | None) -> None:
    """Refuse, before any work, a destination that is unwritable or is one of the inputs."""
    if out is not None:
        check_writable(out)
        if out.resolve() in [Path(each).resolve() for each in inputs if each is not None]:
            raise InputError(f"--out {out} would overwrite one of the command's own inputs")


def write_csv(frames: Iterable["pd.DataFrame"], out: Path | None) -> None:
    """Stream frames under one header, to standard output or atomically to a file."""
    if out is None:
        _stream(frames, sys.stdout.buffer)
        return
    with replacing(out) as scratch, scratch.open("wb") as file:
        _stream(frames, file)


def _stream(frames: Iterable["pd.DataFrame"], file: BinaryIO) -> None:
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv

    from graphrec.data.ids import as_text
    from graphrec.data.table import FORMULA

    for number, frame in enumerate(frames):
        if number == 0:
            file.write(",".join(frame.columns).encode() + b"\n")
        columns, needs_quotes = {}, False
        for name in frame.columns:
            values = frame[name].to_numpy()
            if values.dtype == object:
                text = pa.array(as_text(values), pa.string())
                values = pc.replace_substring_regex(text, f"(?s)^({FORMULA})", r"'\1")
                needs_quotes |= bool(pc.any(pc.match_substring_regex(text, '[,"\r\n]')).as_py())
            columns[name] = values
        quoting = "needed" if needs_quotes else "none"  # Arrow's "needed" quotes every string
        options = csv.WriteOptions(include_header=False, quoting_style=quoting)
        csv.write_csv(pa.table(columns), file, options)
