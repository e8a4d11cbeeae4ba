"""Public data sets, each described by its files and its publisher's archive."""

import hashlib
import io
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import ClassVar
from urllib.request import urlopen
from zipfile import ZipFile

from torch_geometric.data import HeteroData, InMemoryDataset

from graphrec.atomic import replacing
from graphrec.data import build_graph
from graphrec.errors import InputError

Transform = Callable[[HeteroData], HeteroData]


class PublicDataset(InMemoryDataset):
    """One graph, ``dataset[0]``, read from ``root/folder`` and downloaded there if it is missing.

    Args:
        root: The folder of all data sets: by default ``$GRAPHREC_DATA``, or else ``data``.
        transform: Applied to the graph on each access.
    """

    folder: ClassVar[str]
    files: ClassVar[Mapping[str, str]]  # a table of build_graph, and a pattern for its file
    columns: ClassVar[Mapping[str, int] | None] = None
    url: ClassVar[str]
    md5: ClassVar[str]
    terms: ClassVar[str]

    def __init__(
        self, root: str | os.PathLike[str] | None = None, transform: Transform | None = None
    ) -> None:
        super().__init__(None, transform)
        self.path = Path(root or os.environ.get("GRAPHREC_DATA", "data")).expanduser() / self.folder
        if len(self._tables()) < len(self.files):
            self._fetch()
        # Reading is quick, so no processed copy is kept and the folder may be read-only.
        self.data = build_graph(**self._tables(), columns=self.columns)

    def _tables(self) -> dict:
        found = {table: sorted(self.path.glob(pattern)) for table, pattern in self.files.items()}
        return {table: paths[0] for table, paths in found.items() if paths}

    def _fetch(self) -> None:
        try:
            with urlopen(self.url, timeout=60) as response:
                archive = response.read()
        except OSError as error:
            raise InputError(
                f"cannot download {self.url} ({error}); unpack it into {self.path} yourself"
            ) from None
        if hashlib.md5(archive, usedforsecurity=False).hexdigest() != self.md5:
            raise InputError(f"{self.url} does not have the expected checksum {self.md5}")
        self.path.mkdir(parents=True, exist_ok=True)
        with ZipFile(io.BytesIO(archive)) as members:
            for member in members.infolist():
                if not member.is_dir():
                    with replacing(self.path / Path(member.filename).name) as scratch:
                        scratch.write_bytes(members.read(member))


_LIBREC = "https://guoguibing.github.io/librec/datasets"
_GROUPLENS = "https://files.grouplens.org/datasets/movielens"
_MOVIELENS_TERMS = (
    "For research, citing Harper and Konstan, ACM TiiS 2015. No redistribution or commercial use."
)


class FilmTrust(PublicDataset):
    """35,494 film ratings from 0.5 to 4, and 1,853 trust edges."""

    folder, url = "filmtrust", f"{_LIBREC}/filmtrust.zip"
    md5 = "24d6b69f59a2a7d77226e43310066bb1"
    files: ClassVar = {"interactions": "ratings.txt", "trust": "trust.txt"}
    terms = "For research, citing Guo, Zhang and Yorke-Smith, IJCAI 2013."


class CiaoDVD(PublicDataset):
    """72,665 dated film ratings from 1 to 5, and 40,133 trust edges."""

    folder, url = "ciaodvd", f"{_LIBREC}/CiaoDVD.zip"
    md5 = "43a39e068e3fc494a7f7f7581293e2c2"
    files: ClassVar = {"interactions": "movie-ratings.txt", "trust": "trusts.txt"}
    columns: ClassVar = {"rating": 4, "time": 5}
    terms = "For research, citing Guo, Zhang, Thalmann and Yorke-Smith, ASONAM 2014."


class MovieLens100K(PublicDataset):
    """100,000 timed film ratings from 1 to 5."""

    folder, url = "ml-100k", f"{_GROUPLENS}/ml-100k.zip"
    md5 = "0e33842e24a9c977be4e0107933c0723"
    files: ClassVar = {"interactions": "u.data"}
    terms = _MOVIELENS_TERMS


class MovieLens1M(PublicDataset):
    """1,000,209 film ratings from 1 to 5."""

    folder, url = "ml-1m", f"{_GROUPLENS}/ml-1m.zip"
    md5 = "c4d9eecfca2ab87c1945afe126590906"
    files: ClassVar = {"interactions": "ratings*.dat*"}
    terms = _MOVIELENS_TERMS
