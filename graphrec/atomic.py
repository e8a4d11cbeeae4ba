"""Writing a file so that readers see the old one or the whole new one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from graphrec.errors import InputError


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a destination that cannot be written, before any work is spent on its content."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {path}: it is not a regular file")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: its folder does not exist")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"cannot write {path}: its folder is read-only")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that takes the place of ``path`` if the block succeeds."""
    check_writable(path)
    target = Path(path).expanduser().resolve()
    scratch = target.with_name(f".graphrec-{uuid4().hex}.part")
    try:
        scratch.touch()
        if target.exists():
            shutil.copymode(target, scratch)
        mode = scratch.stat().st_mode
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.chmod(mode)  # the writer may have made the file anew
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
