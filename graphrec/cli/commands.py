"""The list of commands."""

from typing import Annotated

import typer

import graphrec
from graphrec.cli import learning, serving

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(graphrec.__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Train, evaluate and serve recommenders on graphs."""


@app.command()
def demo() -> None:
    """Train, compare, recommend and explain on generated data."""
    from graphrec.cli.demo import run_demo

    run_demo()


for _command in (
    learning.train,
    learning.compare,
    learning.tune,
    serving.predict,
    serving.recommend,
    serving.recommend_for,
    serving.explain,
    serving.similar,
    serving.export,
    serving.evaluate,
):
    app.command()(_command)
