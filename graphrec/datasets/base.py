"""A public data set, described by its files and by where they are published."""

import hashlib
import os
import shutil
from collections.abc import Callable, Mapping
from copy import copy
from functools import partial
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, NamedTuple
from urllib.error import HTTPError
from urllib.request import urlopen
from zipfile import ZipFile

import pandas as pd
from scipy.io import loadmat
from torch_geometric.data import HeteroData, InMemoryDataset

from graphrec.atomic import replacing
from graphrec.data import build_graph
from graphrec.errors import InputError
from graphrec.tables import Source


class Download(NamedTuple):
    """A file, or a zip archive whose files are all put side by side, for one folder."""

    folder: str
    url: str
    md5: str | None = None


def github(folder: str, place: str, *names: str) -> tuple[Download, ...]:
    """Files in one folder of a repository, whose ``place`` is owner, name, commit and path."""
    return tuple(Download(folder, f"https://raw.githubusercontent.com/{place}/{n}") for n in names)


class PublicDataset(InMemoryDataset):
    """One graph, or one for each part of a published split, read from files under ``root``.

    Missing files are downloaded. The first graph holds the side tables::

        (graph,) = FilmTrust()
        train, valid, test = Delicious()

    Args:
        root: The folder of all data sets: by default ``$GRAPHREC_DATA``, or else ``data``.
        transform: Applied to a graph on each access.
    """

    parts: ClassVar[tuple[str, ...]]  # a pattern for each graph's interactions
    tables: ClassVar[Mapping[str, str]] = {}  # and for each side table of build_graph
    reading: ClassVar[Mapping[str, Any]] = {}  # its columns or format
    downloads: ClassVar[tuple[Download, ...]] = ()
    terms: ClassVar[str]

    def __init__(
        self,
        root: str | os.PathLike[str] | None = None,
        transform: Callable[[HeteroData], HeteroData] | None = None,
    ) -> None:
        super().__init__(None, transform)
        self.folder = Path(root or os.environ.get("GRAPHREC_DATA", "data")).expanduser()
        # Reading is quick, so no processed copy is kept and the folder may be read-only.
        side: dict[str, Any] = self.side_tables()
        self.graphs = [
            build_graph(part, **self.reading, **({} if at else side))
            for at, part in enumerate(self.interactions())
        ]

    def interactions(self) -> list[Source]:
        """The table of each part."""
        return [self._source(pattern) for pattern in self.parts]

    def side_tables(self) -> dict[str, Source]:
        """The other arguments of :func:`build_graph`."""
        return {table: self._source(pattern) for table, pattern in self.tables.items()}

    def len(self) -> int:
        return len(self.graphs)

    def get(self, idx: int) -> HeteroData:
        return copy(self.graphs[idx])

    def find(self, pattern: str) -> Path:
        """The file that a pattern names, downloaded if need be."""
        folder = pattern.partition("/")[0]
        waiting = [each for each in self.downloads if each.folder == folder]
        while not (found := sorted(self.folder.glob(pattern))):
            if not waiting:
                raise InputError(f"{self.folder / pattern} is missing. {type(self).__doc__}")
            _fetch(waiting.pop(0), self.folder / folder)
        return found[0]

    def _source(self, pattern: str) -> Source:
        if pattern == "same_id":
            return pattern
        if (path := self.find(pattern)).suffix != ".mat":
            return path
        (matrix,) = (value for name, value in loadmat(path).items() if not name.startswith("__"))
        return pd.DataFrame(matrix)


def _fetch(download: Download, folder: Path) -> None:
    with TemporaryDirectory() as temporary:
        fetched = Path(temporary, Path(download.url).name)
        try:
            # PyG's download_url turns off the checking of certificates, and waits for ever.
            with urlopen(download.url, timeout=60) as response:
                fetched.write_bytes(response.read())
        except (OSError, HTTPException) as error:
            if isinstance(error, HTTPError):
                error.close()
            raise InputError(
                f"cannot download {download.url} ({error}); put its files into {folder} yourself"
            ) from None
        with fetched.open("rb") as file:
            found = hashlib.file_digest(file, partial(hashlib.md5, usedforsecurity=False))
        if download.md5 not in (None, found.hexdigest()):
            raise InputError(f"{download.url} does not have the expected checksum {download.md5}")
        if fetched.suffix == ".zip":
            with ZipFile(fetched) as archive:
                archive.extractall(Path(temporary, "files"))
            fetched.unlink()
        folder.mkdir(parents=True, exist_ok=True)
        for path in filter(Path.is_file, Path(temporary).rglob("*")):
            with replacing(folder / path.name) as scratch:
                shutil.copyfile(path, scratch)
