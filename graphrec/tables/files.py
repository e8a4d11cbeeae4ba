"""A file's bytes: out of any archive, and for text, in UTF-8."""

import bz2
import gzip
import io
import lzma
import os
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import pyarrow as pa

from graphrec.errors import InputError

_DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
    ".zst": lambda content: pa.input_stream(pa.py_buffer(content), "zstd").read(),
}
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, BadZipFile, lzma.LZMAError, zlib.error)


@dataclass(frozen=True)
class TextFile(os.PathLike[str]):
    """A path, with how its text is written. It goes wherever a table's path does.

    Args:
        encoding: A Python codec, such as ``"latin-1"`` or ``"utf-16"``. By default UTF-8.
        separator: One character, or ``"::"``. By default the one that the rows show.
    """

    path: str | os.PathLike[str]
    encoding: str | None = None
    separator: str | None = None

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __str__(self) -> str:
        return os.fspath(self.path)

    @classmethod
    def of(
        cls, path: str | os.PathLike[str], encoding: str | None = None, separator: str | None = None
    ) -> "TextFile":
        """``path`` with these options, except those that it states itself."""
        own = path if isinstance(path, TextFile) else cls(path)
        return cls(own.path, own.encoding or encoding, own.separator or separator)

    def unpacked(self) -> tuple[bytes, str]:
        """The content, decompressed if the name says so, and the suffix that names its format."""
        path = Path(self.path).expanduser()
        if not path.exists() or path.is_dir():
            raise InputError(f"{self} {'is a folder' if path.is_dir() else 'does not exist'}")
        try:
            content, suffix = path.read_bytes(), path.suffix.lower()
            if suffix == ".zip":
                return self._only_member(content)
            if suffix in _DECOMPRESSORS:
                return _DECOMPRESSORS[suffix](content), Path(path.stem).suffix.lower()
        except InputError:
            raise
        except _DAMAGE as error:
            raise InputError(
                f"cannot read {self}: {getattr(error, 'strerror', '') or error}"
            ) from None
        return content, suffix

    def as_utf8(self, content: bytes) -> bytes:
        """The text in UTF-8, with no byte-order mark and with a plain end to every line."""
        encoding = self.encoding or "UTF-8"
        advice = "state its encoding, as in encoding='latin-1' or --encoding utf-16"
        try:
            if self.encoding or not content.isascii():
                content = content.decode(encoding).encode()
        except LookupError:
            raise InputError(f"no text encoding is named {encoding!r}") from None
        except UnicodeError as error:
            line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise InputError(f"{self}, line {line}: not {encoding} text; {advice}") from None
        if b"\0" in content:
            raise InputError(f"{self} has zero bytes, so it is not {encoding} text; {advice}")
        if b"\r" in content:
            content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        content = content.removeprefix(BOM_UTF8)
        return content if content.endswith(b"\n") else content + b"\n"

    def text(self) -> str:
        return self.as_utf8(self.unpacked()[0]).decode()

    def _only_member(self, content: bytes) -> tuple[bytes, str]:
        with ZipFile(io.BytesIO(content)) as archive:
            files = [each.filename for each in archive.infolist() if not each.is_dir()]
            files = [name for name in files if not Path(name).name.startswith(".")]  # from macOS
            if len(files) != 1:
                raise InputError(
                    f"{self} holds {len(files)} files ({', '.join(files[:5])}); unpack just one"
                )
            return archive.read(files[0]), Path(files[0]).suffix.lower()
