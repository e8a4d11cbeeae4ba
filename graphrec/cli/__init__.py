"""The command line: parse, call, print. Nothing heavy is imported until a command runs."""

import logging
import os
import sys
from collections.abc import Sequence

import typer

from graphrec.cli.commands import app
from graphrec.cli.notes import Notes
from graphrec.errors import InputError


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A user's mistake is one line on standard error, and exit status 2."""
    notes, log = Notes(), logging.getLogger("graphrec")
    level = log.level
    log.addHandler(notes)
    log.setLevel(logging.WARNING if os.environ.get("LOCAL_RANK", "0") != "0" else logging.INFO)
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        status = app(list(arguments) or ["--help"], prog_name="graphrec", standalone_mode=False)
        sys.stdout.flush()
        notes.show_held()
    except BrokenPipeError:  # the reader, such as head, has what it wanted
        status = 0
    except (InputError, OSError, typer.TyperException) as error:
        message = error.format_message() if hasattr(error, "format_message") else str(error)
        print("graphrec:", " ".join(message.split()), file=sys.stderr)
        status = 2
    finally:
        log.removeHandler(notes)
        log.setLevel(level)
    try:
        sys.stdout.flush()
    except OSError:  # or Python would try once more on its way out, and print a traceback
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if status:
        raise SystemExit(status)


def run() -> None:
    """The program ``graphrec``, which has its process to itself."""
    # Large tensors get huge pages. Otherwise page faults are a fifth of a large epoch.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    main()
