"""The commands and their options."""

import logging
from importlib import import_module
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

import graphrec
from graphrec.cli.options import allow_local_imports, parse_columns, parse_settings
from graphrec.cli.output import check_output, write_csv
from graphrec.errors import InputError

if TYPE_CHECKING:
    from graphrec.serving import Recommender

_log = logging.getLogger(__name__)

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file written by graphrec train.")]
Out = Annotated[Path | None, Option(help="Write the CSV here, and not to standard output.")]
Device = Annotated[str, Option(help="cpu, cuda or cuda:N.")]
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
Imports = Annotated[
    list[str] | None, Option("--import", metavar="MODULE", help="Defines your own model's class.")
]
ExcludeSeen = Annotated[
    bool, Option("--exclude-seen/--include-seen", help="Leave out what a user has seen.")
]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(graphrec.__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Train, evaluate and serve recommenders on graphs."""


@app.command()
def demo() -> None:
    """Train, compare and recommend on generated data."""
    from graphrec.cli.demo import run_demo

    run_demo()


@app.command()
def train(
    interactions: Annotated[Path, Argument(help="user, item, and any rating, weight or time.")],
    out: Annotated[Path, Option(help="Where to write the model file.")],
    model: Annotated[
        str | None,
        Option(help="A name, or package.module:Class. By default ARMF for ratings, else EASE."),
    ] = None,
    task: Annotated[
        Literal["ranking", "rating"] | None, Option(help="By default the model's own.")
    ] = None,
    paper: Annotated[bool, Option("--paper", help="Use the model as published.")] = False,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a model's setting.")
    ] = None,
    valid: Annotated[Path | None, Option(help="Held-out interactions to stop on.")] = None,
    trust: Annotated[Path | None, Option(help="truster, trustee, and any weight.")] = None,
    knowledge: Annotated[Path | None, Option(help="head, relation, tail.")] = None,
    links: Annotated[str | None, Option(metavar="FILE|same_id", help="item, entity.")] = None,
    items: Annotated[Path | None, Option(help="item, then metadata such as genres.")] = None,
    min_rating: Annotated[float | None, Option(help="The least rating that is a like.")] = None,
    columns: Columns = None,
    format: Format = "table",
    seed: Annotated[int, Option(min=0, help="The same seed gives the same model.")] = 0,
    device: Device = "cpu",
) -> None:
    """Fit a model and write its file."""
    check_output(out, interactions, valid, trust, knowledge, links, items)
    reading: dict[str, Any] = {"columns": parse_columns(columns), "format": format}
    changes = parse_settings(settings)
    from graphrec.data import RATES
    from graphrec.data.events import like_threshold
    from graphrec.models.registry import find_model

    began = perf_counter()
    allow_local_imports()
    cls = None if model is None else find_model(model)
    graph = graphrec.build_graph(
        interactions, trust=trust, knowledge=knowledge, links=links, items=items, **reading
    )
    if cls is None:
        is_rated = "rating" in graph[RATES] and like_threshold(graph, min_rating) is None
        cls = find_model("ARMF" if task == "rating" or (is_rated and not task) else "EASE")
    recommender = graphrec.fit(
        (cls.paper() if paper else cls()).with_settings(**changes),
        graph,
        valid=None if valid is None else graphrec.build_graph(valid, **reading),
        task=task,
        min_rating=min_rating,
        seed=seed,
        device=device,
    )
    recommender.save(out)
    _log.info("wrote %s in %.1f s: %r", out, perf_counter() - began, recommender)


@app.command()
def predict(
    model: ModelFile,
    pairs: Annotated[Path, Argument(help="A table of user and item.")],
    out: Out = None,
    columns: Columns = None,
    device: Device = "cpu",
    imports: Imports = None,
) -> None:
    """Score pairs of a user and an item."""
    check_output(out, model, pairs)
    scores = _load(model, device, imports).predict(pairs, columns=parse_columns(columns))
    write_csv([scores], out)
    if unknown := scores.fallback.sum():
        _log.info("%d of %d pairs got a fallback: unknown user or item", unknown, len(scores))


@app.command()
def recommend(
    model: ModelFile,
    user: Annotated[
        list[str] | None, Option(metavar="ID", help="By default, everyone with an interaction.")
    ] = None,
    users: Annotated[Path | None, Option(help="A file of user ids.")] = None,
    k: Annotated[int, Option("-k", "--k", min=1, help="The length of each list.")] = 10,
    exclude_seen: ExcludeSeen = True,
    at: Annotated[
        str | None, Option(metavar="TIME", help="For a model over time, the moment to rank for.")
    ] = None,
    out: Out = None,
    device: Device = "cpu",
    imports: Imports = None,
) -> None:
    """List each user's best items."""
    check_output(out, model, users)
    recommender = _load(model, device, imports)
    if users is not None:
        from graphrec.data.roles import USERS, read_roles

        table, found = read_roles(users, USERS)
        user = [*(user or []), *table.ids(found["user"], "user").raw()]
    write_csv(recommender.stream(user, k, exclude_seen=exclude_seen, at=at), out)


@app.command()
def evaluate(
    model: ModelFile,
    test: Annotated[Path, Argument(help="Held-out interactions.")],
    k: Annotated[
        list[int] | None, Option("-k", "--k", min=1, help="A cut-off for ranking metrics.")
    ] = None,
    metrics: Annotated[str | None, Option(metavar="A,B", help="Such as rmse,ndcg@20.")] = None,
    candidates: Annotated[
        Path | None, Option(help="user, item: rank among these and not among all items.")
    ] = None,
    exclude_seen: ExcludeSeen = True,
    columns: Columns = None,
    format: Format = "table",
    out: Out = None,
    device: Device = "cpu",
    imports: Imports = None,
) -> None:
    """Measure a model on held-out interactions."""
    check_output(out, model, test, candidates)
    import pandas as pd

    result = graphrec.evaluate(
        _load(model, device, imports),
        graphrec.build_graph(test, columns=parse_columns(columns), format=format),
        k=k,
        metrics=None if metrics is None else metrics.split(","),
        candidates=candidates,
        exclude_seen=exclude_seen,
    )
    write_csv([pd.DataFrame({"metric": list(result), "value": list(result.values())})], out)
    _log.info("%s", ", ".join(f"{name}: {count:,}" for name, count in result.counts.items()))


def _load(path: Path, device: str, imports: list[str] | None) -> "Recommender":
    for module in imports or ():
        allow_local_imports()
        try:
            import_module(module)
        except ImportError as error:
            raise InputError(f"cannot import {module!r}: {error}") from None
    return graphrec.load(path, device=device)
