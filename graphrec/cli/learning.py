"""The commands that train."""

import logging
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Exit, Option

import graphrec
from graphrec.cli import options
from graphrec.cli.options import (
    allow_local_imports,
    check_output,
    parse_columns,
    parse_settings,
    text_files,
)
from graphrec.cli.serving import load, write
from graphrec.errors import InputError

if TYPE_CHECKING:
    from graphrec.models import Model

_log = logging.getLogger(__name__)


def train(
    interactions: options.Interactions,
    out: Annotated[Path, Option(help="Where to write the model file.")],
    model: Annotated[
        str | None, Option(help="A name, or package.module:Class. By default auto chooses.")
    ] = None,
    like: Annotated[
        Path | None, Option(metavar="MODEL", help="Repeat this file's model and settings.")
    ] = None,
    task: options.Task = None,
    paper: options.Paper = False,
    settings: options.Settings = None,
    valid: options.Valid = None,
    trust: options.Trust = None,
    knowledge: options.Knowledge = None,
    links: options.Links = None,
    items: options.Items = None,
    min_rating: options.MinRating = None,
    columns: options.Columns = None,
    format: options.Format = "table",
    time_format: options.TimeFormat = None,
    ordered: options.Ordered = False,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    seed: Annotated[int | None, Option(min=0, help="The same seed gives the same model.")] = None,
    device: options.TrainingDevice = None,
    precision: Annotated[
        Literal["float32", "bfloat16"], Option(help="Of a step's dense products.")
    ] = "float32",
    checkpoint: options.Checkpoint = None,
    imports: options.Imports = None,
) -> None:
    """Fit a model and write its file."""
    check_output(out, interactions, valid, trust, knowledge, links, items)
    if like is not None and (model or paper or settings):
        raise InputError("--like repeats a model, so it cannot go with --model, --paper or --set")
    began, chosen = perf_counter(), _model(model or "auto", paper, settings)
    earlier = None if like is None else load(like, "cpu", imports)
    files = text_files(encoding, separator, interactions, valid, trust, knowledge, links, items)
    graph, held_out = _read(columns, format, time_format, ordered, *files)
    given: dict[str, Any] = {"task": task, "min_rating": min_rating, "seed": seed}
    given = {name: value for name, value in given.items() if value is not None}
    given |= {"valid": held_out, "device": device, "precision": precision, "checkpoint": checkpoint}
    try:
        fitted = earlier.refit(graph, **given) if earlier else graphrec.fit(chosen, graph, **given)
    except graphrec.Interrupted as interrupted:
        fitted = interrupted.recommender
        _log.warning("interrupted; keeping the best so far")
        if out.exists():  # half a model must not replace a whole one
            out = out.with_stem(f"{out.stem}-interrupted")
    fitted.save(out)
    if fitted.choice and not earlier:
        _log.info("%s", fitted.choice)
    _log.info("wrote %s in %.1f s: %r", out, perf_counter() - began, fitted)
    if fitted.training.interrupted:
        raise Exit(130)


def compare(
    interactions: options.Interactions,
    models: Annotated[str, Option(metavar="A,B,C", help="Names, auto among them.")],
    out: Annotated[Path, Option(metavar="FOLDER", help="For the tables, the record and a plot.")],
    test: Annotated[Path | None, Option(help="The test part of a published split.")] = None,
    folds: Annotated[int | None, Option(min=2, help="Random folds, even with times.")] = None,
    seeds: Annotated[int, Option(min=1, help="Fits of each model on each fold.")] = 1,
    metrics: options.Metrics = None,
    candidates: options.Candidates = None,
    task: options.Task = None,
    paper: options.Paper = False,
    valid: options.Valid = None,
    trust: options.Trust = None,
    knowledge: options.Knowledge = None,
    links: options.Links = None,
    items: options.Items = None,
    min_rating: options.MinRating = None,
    columns: options.Columns = None,
    format: options.Format = "table",
    time_format: options.TimeFormat = None,
    ordered: options.Ordered = False,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    seed: options.Seed = 0,
    device: options.TrainingDevice = None,
    checkpoint: options.Checkpoint = None,
) -> None:
    """Test several models on the same data, with intervals and paired tests."""
    from graphrec.experiments.comparison import FILES

    named = {name.strip(): _model(name.strip(), paper, None) for name in models.split(",")}
    paths = candidates, interactions, valid, test, trust, knowledge, links, items
    candidates, *files = text_files(encoding, separator, *paths)
    graph, held_out, tested = _read(columns, format, time_format, ordered, *files)
    out.mkdir(parents=True, exist_ok=True)
    for name in FILES:
        check_output(out / name, *paths)
    result = graphrec.compare(
        named,
        graph,
        valid=held_out,
        test=tested,
        seeds=range(seed, seed + seeds),
        folds=folds,
        task=task,
        metrics=metrics and metrics.split(","),
        candidates=candidates,
        min_rating=min_rating,
        device=device,
        checkpoint=checkpoint,
    )
    result.save(out)
    write([result.table.reset_index()], None)
    _log.info("%s\nwrote %s", result, out)


def tune(
    interactions: options.Interactions,
    model: Annotated[str, Option(help="A name, or package.module:Class.")],
    out: Annotated[Path | None, Option(help="Also fit the best settings, into this file.")] = None,
    trials: Annotated[int, Option(min=1, help="How many settings to try.")] = 20,
    task: options.Task = None,
    paper: options.Paper = False,
    settings: options.Settings = None,
    valid: options.Valid = None,
    trust: options.Trust = None,
    knowledge: options.Knowledge = None,
    links: options.Links = None,
    items: options.Items = None,
    min_rating: options.MinRating = None,
    columns: options.Columns = None,
    format: options.Format = "table",
    time_format: options.TimeFormat = None,
    ordered: options.Ordered = False,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    seed: options.Seed = 0,
    device: options.TrainingDevice = None,
    checkpoint: options.Checkpoint = None,
) -> None:
    """Search a model's settings on validation data, and list the trials."""
    check_output(out, interactions, valid, trust, knowledge, links, items)
    chosen = _model(model, paper, settings)
    files = text_files(encoding, separator, interactions, valid, trust, knowledge, links, items)
    graph, held_out = _read(columns, format, time_format, ordered, *files)
    given: dict[str, Any] = {"valid": held_out, "task": task, "min_rating": min_rating}
    given |= {"seed": seed, "device": device, "checkpoint": checkpoint}
    result = graphrec.tune(chosen, graph, trials=trials, **given)
    write([result.trials], None)
    _log.info("best: %r", result.model)
    if out is not None:
        graphrec.fit(result.model, graph, **given).save(out)


def _model(name: str, paper: bool, settings: list[str] | None) -> "Model | str":
    changes = parse_settings(settings)
    if name.lower() == "auto":
        if paper or changes:
            raise InputError("--paper and --set need a model's name, and auto chooses its own")
        return name
    from graphrec.models.registry import find_model

    allow_local_imports()
    cls = find_model(name)
    return (cls.paper() if paper else cls()).with_settings(**changes)


def _read(
    columns: list[str] | None, format: str, time_format: str | None, ordered: bool, *files: Any
) -> list[Any]:
    """A graph for each file of interactions. The last four files are the first's side tables."""
    side = dict(zip(("trust", "knowledge", "links", "items"), files[-4:], strict=True))
    reading: dict[str, Any] = {
        "columns": parse_columns(columns),
        "format": format,
        "time_format": time_format,
        "ordered": ordered,
    }
    return [
        file and graphrec.build_graph(file, **reading, **({} if at else side))
        for at, file in enumerate(files[:-4])
    ]
