"""Keeping a run's progress on disk."""

import hashlib
import os
import pickle
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from time import perf_counter
from typing import Any
from zipfile import BadZipFile, ZipFile

import torch

from graphrec.atomic import check_writable, replacing
from graphrec.distributed import agreed
from graphrec.errors import InputError
from graphrec.processes import is_first_process, process_count
from graphrec.version import __version__

_WORK_PER_SAVE = 20  # so that saving takes a twentieth of the time at most
_DAMAGE = (
    BadZipFile,
    pickle.UnpicklingError,
    RuntimeError,
    EOFError,
    OSError,
    LookupError,
    ValueError,
)


class Checkpoint:
    """One run's file. Its name is a hash of all that decides the run, so no other resumes it."""

    def __init__(self, folder: str | os.PathLike[str], *decided_by: object) -> None:
        name = hashlib.sha256(repr((__version__, process_count(), *decided_by)).encode())
        self.path, self.due = Path(folder).expanduser() / f"{name.hexdigest()[:24]}.pt", 0.0
        if is_first_process():
            if self.path.parent.is_file():
                raise InputError(f"checkpoint must be a folder, and {folder} is a file")
            self.path.parent.mkdir(parents=True, exist_ok=True)
            check_writable(self.path)

    def load(self) -> dict[str, Any] | None:
        """Only tensors and plain values are read, so the file runs no code."""
        is_there = is_first_process() and self.path.exists()
        if (content := agreed(self.path.read_bytes() if is_there else None)) is None:
            return None
        try:
            with ZipFile(BytesIO(content)) as archive:
                if archive.testzip() is not None:  # torch writes checksums, and reads past them
                    raise BadZipFile
            return torch.load(BytesIO(content), map_location="cpu", weights_only=True)
        except _DAMAGE:
            raise InputError(f"the checkpoint {self.path} is damaged; delete it") from None

    def save(self, progress: Callable[[], dict[str, Any]], *, is_last: bool) -> None:
        if is_first_process() and (is_last or perf_counter() >= self.due):
            began = perf_counter()
            try:
                with replacing(self.path) as scratch, scratch.open("wb") as file:
                    torch.save(progress(), file)
            except (RuntimeError, OSError) as error:  # torch hides a full disk behind its own error
                cause = error.__context__ if isinstance(error.__context__, OSError) else error
                raise OSError(f"cannot write the checkpoint {self.path}: {cause}") from None
            self.due = began + _WORK_PER_SAVE * (perf_counter() - began)
