"""A safetensors file with a JSON description and a checksum, mapped into memory when opened."""

import json
import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from graphrec.atomic import replacing
from graphrec.errors import InputError
from graphrec.serving.trained_model import Arrays


def write(path: str | os.PathLike[str], description: dict[str, Any], arrays: Arrays) -> None:
    """Arrays that are the same memory are stored once, and listed as ``aliases``."""
    stored, aliases, names = {}, {}, dict[tuple, str]()
    for name, array in ((name, np.asarray(each)) for name, each in arrays.items()):
        view = array.ctypes.data, array.shape, array.strides, array.dtype
        if not array.ndim or names.setdefault(view, name) == name:
            stored[name] = np.asarray(array, order="C")
        else:
            aliases[name] = names[view]
    text = json.dumps(description | {"aliases": aliases}, default=np.generic.item)
    stored["checksum"] = np.array([checksum(text, stored)])
    with replacing(path) as scratch:
        try:
            save_file(stored, scratch, {"graphrec": text})
        except SafetensorError as error:
            raise OSError(f"cannot write {path}: {error}") from None


def read(path: str | os.PathLike[str]) -> tuple[str, Arrays]:
    """The description's text and the stored arrays. A write to one does not reach the file."""
    if not (file := Path(path).expanduser()).is_file():
        raise InputError(f"{path} is not a file")
    try:
        with safe_open(file, "np"):  # which checks the header, but would copy the arrays
            content = np.asarray(np.memmap(file, mode="c"))
        start = 8 + int(content[:8].view("<u8")[0])
        header = json.loads(content[8:start].tobytes())
        text = header.pop("__metadata__")["graphrec"]
        return text, {name: _view(content[start:], **entry) for name, entry in header.items()}
    except (SafetensorError, KeyError, TypeError):
        raise InputError(f"{path} is not a graphrec model file, or is cut short") from None


def checksum(description: str, arrays: Arrays) -> int:
    value = zlib.crc32(description.encode())
    for name in sorted(arrays):
        value = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, value)
    return value


def _view(content: np.ndarray, dtype: str, shape: list[int], data_offsets: list[int]) -> np.ndarray:
    kind = "?" if dtype == "BOOL" else f"<{dtype[0].lower()}{int(dtype[1:]) // 8}"
    return content[slice(*data_offsets)].view(kind).reshape(shape)
