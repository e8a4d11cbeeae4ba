"""The options that several commands share, and those that hold more than one plain value."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import graphrec
from graphrec.atomic import check_writable
from graphrec.errors import InputError

Interactions = Annotated[Path, Argument(help="user, item, and any rating, weight or time.")]
Valid = Annotated[Path | None, Option(help="Held-out interactions to stop and choose on.")]
Trust = Annotated[Path | None, Option(help="truster, trustee, and any weight.")]
Knowledge = Annotated[Path | None, Option(help="head, relation, tail.")]
Links = Annotated[str | None, Option(metavar="FILE|same_id", help="item, entity.")]
Items = Annotated[Path | None, Option(help="item, then metadata such as genres.")]
MinRating = Annotated[
    float | None, Option(help="The least rating that is a like. By default half the largest.")
]
Format = Annotated[
    Literal["table", "adjacency"], Option(help="adjacency: a user and their items on each line.")
]
Columns = Annotated[
    list[str] | None,
    Option(
        metavar="ROLE=NAME_OR_POSITION,...",
        help="Which column is the user, item, rating, weight or time. Positions count from 0.",
    ),
]
TimeFormat = Annotated[
    str | None, Option(help="Such as %d/%m/%Y; or s, ms, us, ns; or days, for a spreadsheet's.")
]
Ordered = Annotated[
    bool, Option("--ordered", help="Each user's rows are in the order in which they happened.")
]
Encoding = Annotated[
    list[str] | None,
    Option(metavar="[FILE=]NAME", help="Such as latin-1, for one file or all. By default UTF-8."),
]
Separator = Annotated[
    list[str] | None,
    Option(metavar="[FILE=]MARK", help="For one file or all. By default the one that rows show."),
]
Task = Annotated[
    Literal["ranking", "rating"] | None,
    Option(help="By default the model's own, and ranking if it has both."),
]
Paper = Annotated[bool, Option("--paper", help="Use the model as published.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a model's setting.")
]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same model.")]
Device = Annotated[str, Option(help="cpu, cuda or cuda:N.")]
TrainingDevice = Annotated[
    str | None, Option(help="cpu, cuda or cuda:N. By default a GPU if there is one.")
]
Checkpoint = Annotated[
    Path | None, Option(metavar="FOLDER", help="Keep progress here, and resume from it.")
]
Metrics = Annotated[str | None, Option(metavar="A,B", help="Such as rmse,ndcg@20.")]
Candidates = Annotated[
    Path | None, Option(help="user, item: rank among these and not among all items.")
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file written by graphrec train.")]
Out = Annotated[
    Path | None,
    Option(help="Write a .csv, .tsv, .csv.gz or .parquet file, and not standard output."),
]
Length = Annotated[int, Option("-k", "--k", min=1, help="The length of each list.")]
Imports = Annotated[
    list[str] | None, Option("--import", metavar="MODULE", help="Defines your own model's class.")
]
ExcludeSeen = Annotated[
    bool, Option("--exclude-seen/--include-seen", help="Leave out what a user has seen.")
]


def check_output(out: Path | None, *inputs: Path | str | None) -> None:
    """Refuse, before any work, a destination that is unwritable or is one of the inputs."""
    if out is not None:
        check_writable(out)
        if out.resolve() in [Path(each).resolve() for each in inputs if each is not None]:
            raise InputError(f"--out {out} would overwrite one of the command's own inputs")


def check_table_output(out: Path | None, *inputs: Path | None) -> None:
    from graphrec.tables.writing import format_of

    check_output(out, *inputs)
    if out is not None:
        format_of(out)


def text_files(encoding: list[str] | None, separator: list[str] | None, *paths: Any) -> list[Any]:
    """Each path with the encoding and separator that are stated for it, or for all."""
    known = {Path(path) for path in paths if path is not None}
    stated = []
    for option, values in ("--encoding", encoding), ("--separator", separator):
        parts = (value[:-1].rpartition("=")[0] for value in values or ())
        by_file = {
            Path(file) if file else None: value.removeprefix(f"{file}=" if file else "")
            for file, value in zip(parts, values or (), strict=True)
        }
        if strays := by_file.keys() - known - {None}:
            raise InputError(f"{option} names {strays.pop()}, which this command does not read")
        stated.append({file: value.replace(r"\t", "\t") for file, value in by_file.items()})
    return [
        path
        if path in (None, "same_id")
        else graphrec.TextFile(path, *(each.get(Path(path), each.get(None)) for each in stated))
        for path in paths
    ]


def parse_columns(options: list[str] | None) -> dict[str, str | int | None]:
    """``rating=4,time=none`` as the ``columns`` of ``build_graph``."""
    pairs = _pairs([part for option in options or () for part in option.split(",")], "--columns")
    return {
        role: int(at) if at.isdecimal() else None if at.lower() == "none" else at
        for role, at in pairs.items()
    }


def parse_settings(options: list[str] | None) -> dict[str, Any]:
    """``factors=20`` or ``layers=64,32`` as a model's keyword arguments."""
    return {name: _value(text) for name, text in _pairs(options or [], "--set").items()}


def allow_local_imports() -> None:
    """Let a named module lie in the working folder, as it could under ``python -m``."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def _pairs(parts: list[str], option: str) -> dict[str, str]:
    for part in parts:
        if "=" not in part:
            raise InputError(f"{option} takes KEY=VALUE, not {part!r}")
    return {key.strip(): value.strip() for key, value in (part.split("=", 1) for part in parts)}


def _value(text: str) -> Any:
    if "," in text or text.startswith(("[", "(")):
        return [_value(part.strip()) for part in text.strip("[]()").split(",") if part.strip()]
    try:
        return json.loads("null" if text.lower() == "none" else text.lower())
    except ValueError:
        return text
