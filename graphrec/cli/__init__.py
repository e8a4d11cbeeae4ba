"""The command line: parse, call, print. Nothing heavy is imported until a command runs."""

import logging
import os
import sys
from collections.abc import Sequence

import typer

from graphrec.cli.commands import app
from graphrec.errors import InputError


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A user's mistake is one line on standard error, and exit status 2."""
    notes, log = logging.StreamHandler(), logging.getLogger("graphrec")
    log.addHandler(notes)
    log.setLevel(logging.WARNING if os.environ.get("LOCAL_RANK", "0") != "0" else logging.INFO)
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        status = app(list(arguments) or ["--help"], prog_name="graphrec", standalone_mode=False)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as head, has what it wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    except (InputError, OSError, typer.TyperException) as error:
        message = error.format_message() if hasattr(error, "format_message") else str(error)
        print("graphrec:", " ".join(message.split()), file=sys.stderr)
        status = 2
    finally:
        log.removeHandler(notes)
    if status:
        raise SystemExit(status)
