"""The commands that read a model file."""

import logging
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

import graphrec
from graphrec.cli import options
from graphrec.cli.options import allow_local_imports, check_table_output, parse_columns, text_files
from graphrec.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from graphrec.serving import Recommender

_log = logging.getLogger(__name__)

Allow = Annotated[Path | None, Option(help="Only these: a file of items, or of user and item.")]
Deny = Annotated[Path | None, Option(help="Never these: a file of items, or of user and item.")]


def predict(
    model: options.ModelFile,
    pairs: Annotated[Path, Argument(help="A table of user and item.")],
    out: options.Out = None,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    device: options.Device = "cpu",
    imports: options.Imports = None,
) -> None:
    """Score pairs of a user and an item."""
    check_table_output(out, model, pairs)
    (pairs,) = text_files(encoding, separator, pairs)
    scores = load(model, device, imports).predict(pairs, columns=parse_columns(columns))
    write([scores], out)
    if unknown := scores.fallback.sum():
        _log.info("%d of %d pairs got a fallback: unknown user or item", unknown, len(scores))


def recommend(
    model: options.ModelFile,
    user: Annotated[
        list[str] | None, Option(metavar="ID", help="By default, everyone with an interaction.")
    ] = None,
    users: Annotated[Path | None, Option(help="A file of user ids.")] = None,
    k: options.Length = 10,
    allow: Allow = None,
    deny: Deny = None,
    exclude_seen: options.ExcludeSeen = True,
    at: Annotated[
        str | None, Option(metavar="TIME", help="For a model over time, the moment to rank for.")
    ] = None,
    recall: Annotated[
        float | None, Option(help="Search a faiss index that finds this share of the best items.")
    ] = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    out: options.Out = None,
    device: options.Device = "cpu",
    imports: options.Imports = None,
) -> None:
    """List each user's best items."""
    check_table_output(out, model, users, allow, deny)
    users, allow, deny = text_files(encoding, separator, users, allow, deny)
    recommender = load(model, device, imports)
    if users is not None:
        from graphrec.tables import read_table
        from graphrec.tables.layouts import USERS

        table = read_table(users, USERS)
        user = [*(user or []), *table.ids("user").raw()]
        table.report()
    if recall is not None and (recommender := recommender.indexed(recall)).index:
        _log.info("the index's measured recall is %.3f", recommender.index.recall)
    write(
        recommender.stream(user, k, allow=allow, deny=deny, exclude_seen=exclude_seen, at=at), out
    )


def recommend_for(
    model: options.ModelFile,
    item: Annotated[
        list[str] | None, Option(metavar="ID", help="Something they have, oldest first.")
    ] = None,
    rating: Annotated[list[float] | None, Option(help="One for each --item, or none.")] = None,
    friend: Annotated[list[str] | None, Option(metavar="ID", help="A user they trust.")] = None,
    k: options.Length = 10,
    allow: Allow = None,
    deny: Deny = None,
    exclude_seen: options.ExcludeSeen = True,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    out: options.Out = None,
    device: options.Device = "cpu",
    imports: options.Imports = None,
) -> None:
    """List the best items for someone who is not in the graph."""
    check_table_output(out, model, allow, deny)
    allow, deny = text_files(encoding, separator, allow, deny)
    found = load(model, device, imports).recommend_for(
        item, rating or None, friend, k, allow=allow, deny=deny, exclude_seen=exclude_seen
    )
    write([found], out)


def explain(
    model: options.ModelFile,
    user: Annotated[str, Option(metavar="ID")],
    item: Annotated[str, Option(metavar="ID")],
    k: options.Length = 10,
    paths: Annotated[
        bool, Option("--paths", help="PathRanker's paths, with their shares.")
    ] = False,
    out: options.Out = None,
    device: options.Device = "cpu",
    imports: options.Imports = None,
) -> None:
    """List the past items, friends and facts that move a score most."""
    check_table_output(out, model)
    explanation = load(model, device, imports).explain(user, item, k)
    write([explanation.paths if paths else explanation.table], out)
    unknown = ", a fallback: unknown user or item" * explanation.fallback
    _log.info("the score is %.4g%s", explanation.score, unknown)


def similar(
    model: options.ModelFile,
    item: Annotated[list[str] | None, Option(metavar="ID")] = None,
    user: Annotated[list[str] | None, Option(metavar="ID")] = None,
    k: options.Length = 10,
    out: options.Out = None,
    imports: options.Imports = None,
) -> None:
    """List the items most like some items, or the users most like some users."""
    check_table_output(out, model)
    if bool(item) == bool(user):
        raise InputError("give --item or --user, and not both")
    recommender = load(model, "cpu", imports)
    write([recommender.similar_items(item, k) if item else recommender.similar_users(user, k)], out)


def export(
    model: options.ModelFile,
    kind: Annotated[Literal["item", "user"], Option(help="Whose vectors.")] = "item",
    out: options.Out = None,
    imports: options.Imports = None,
) -> None:
    """Write each item's or user's vector beside its id."""
    check_table_output(out, model)
    write([load(model, "cpu", imports).embeddings(kind).reset_index()], out)


def evaluate(
    model: options.ModelFile,
    test: Annotated[Path, Argument(help="Held-out interactions.")],
    k: Annotated[
        list[int] | None, Option("-k", "--k", min=1, help="A cut-off for ranking metrics.")
    ] = None,
    metrics: options.Metrics = None,
    candidates: options.Candidates = None,
    exclude_seen: options.ExcludeSeen = True,
    columns: options.Columns = None,
    format: options.Format = "table",
    time_format: options.TimeFormat = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    out: options.Out = None,
    device: options.Device = "cpu",
    imports: options.Imports = None,
) -> None:
    """Measure a model on held-out interactions."""
    check_table_output(out, model, test, candidates)
    import pandas as pd

    test, candidates = text_files(encoding, separator, test, candidates)
    result = graphrec.evaluate(
        load(model, device, imports),
        graphrec.build_graph(
            test, columns=parse_columns(columns), format=format, time_format=time_format
        ),
        k=k,
        metrics=None if metrics is None else metrics.split(","),
        candidates=candidates,
        exclude_seen=exclude_seen,
    )
    write([pd.DataFrame({"metric": list(result), "value": list(result.values())})], out)
    _log.info("%s", ", ".join(f"{name}: {count:,}" for name, count in result.counts.items()))


def load(path: Path, device: str, imports: list[str] | None) -> "Recommender":
    for module in imports or ():
        allow_local_imports()
        try:
            import_module(module)
        except ImportError as error:
            raise InputError(f"cannot import {module!r}: {error}") from None
    return graphrec.load(path, device=device)


def write(frames: Iterable["pd.DataFrame"], out: Path | None) -> None:
    from graphrec.processes import is_first_process
    from graphrec.tables.writing import write_table

    if is_first_process():
        write_table(frames, out)
