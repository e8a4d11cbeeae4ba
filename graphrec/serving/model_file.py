"""The model file: safetensors, with a JSON description in its metadata. See docs/serving.md."""

import json
import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pydantic
import safetensors
import torch
from safetensors.torch import save_file
from torch import Tensor

from graphrec.atomic import replacing
from graphrec.data import Ids, Sizes, Task
from graphrec.errors import InputError
from graphrec.models import Fallback, State
from graphrec.models.registry import find_model, name_of
from graphrec.ops import Rows
from graphrec.serving.catalogue import Catalogue
from graphrec.serving.scorer import Scorer
from graphrec.version import __version__

FORMAT_VERSION = 1


class Training(pydantic.BaseModel):
    """How a model was fitted."""

    seed: int
    min_rating: float | None
    history: list[dict[str, int | float]]


class _Description(pydantic.BaseModel):
    format: int
    written_by: str
    model: str
    settings: dict[str, Any]
    task: Task
    sizes: Sizes
    bounds: tuple[float, float] | None
    training: Training
    aliases: dict[str, str]  # tensors that are stored once under another name


def write(
    path: str | os.PathLike[str], scorer: Scorer, catalogue: Catalogue, training: Training
) -> None:
    model = scorer.model
    groups = {
        "weights": model.state_dict(),
        "state": scorer.state,
        "fallback": scorer.fallback._asdict(),
        "ids": {"users": _pack(catalogue.users), "items": _pack(catalogue.items)},
        "seen": {"ptr": catalogue.seen.ptr, "items": catalogue.seen.columns.int()},
        "counts": {"trained_on": catalogue.trained_on},
    }
    tensors, aliases, names = {}, {}, dict[tuple, str]()
    for group, members in groups.items():
        for member, tensor in members.items():
            name = f"{group}/{member}"
            view = (tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype)
            if names.setdefault(view, name) == name:
                tensors[name] = tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
            else:
                aliases[name] = names[view]
    description = _Description(
        format=FORMAT_VERSION,
        written_by=__version__,
        model=name_of(type(model)),
        settings=model.settings,
        task=model.task,
        sizes=model.sizes,
        bounds=scorer.bounds,
        training=training,
        aliases=aliases,
    ).model_dump_json(fallback=np.generic.item)
    tensors["checksum"] = torch.tensor([_checksum(description, tensors)])
    with replacing(path) as scratch:
        try:
            save_file(tensors, scratch, {"graphrec": description})
        except safetensors.SafetensorError as error:
            raise OSError(f"cannot write {path}: {error}") from None


def read(path: str | os.PathLike[str], device: torch.device) -> tuple[Scorer, Catalogue, Training]:
    text, tensors = _open(path)
    try:
        if (version := json.loads(text)["format"]) > FORMAT_VERSION:
            raise InputError(
                f"{path} has format {version}, and this graphrec reads up to {FORMAT_VERSION}; "
                "upgrade graphrec"
            )
        if int(tensors.pop("checksum")) != _checksum(text, tensors):
            raise ValueError("its checksum does not match")
        return _restore(_Description.model_validate_json(text), tensors, device)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} is damaged: {' '.join(str(error).split())}") from None


def _open(path: str | os.PathLike[str]) -> tuple[str, State]:
    if not Path(path).expanduser().is_file():
        raise InputError(f"{path} is not a file")
    try:
        with safetensors.safe_open(Path(path).expanduser(), "pt") as file:
            text = (file.metadata() or {})["graphrec"]
            # Copies, so that the model outlives any change to its file.
            return text, {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, KeyError):
        raise InputError(f"{path} is not a graphrec model file, or is cut short") from None


def _restore(
    description: _Description, tensors: State, device: torch.device
) -> tuple[Scorer, Catalogue, Training]:
    tensors |= {name: tensors[stored] for name, stored in description.aliases.items()}

    def group(name: str, place: torch.device | str = "cpu") -> State:
        members = ((key.partition("/"), tensor) for key, tensor in tensors.items())
        return {key[2]: tensor.to(place) for key, tensor in members if key[0] == name}

    model = find_model(description.model, may_import=False)(**description.settings)
    with torch.random.fork_rng([]):
        model.allocate(description.sizes, description.task)
    model.load_state_dict(group("weights"), assign=True)
    fallback = Fallback(**group("fallback"))
    scorer = Scorer(model.to(device).eval(), group("state", device), fallback, description.bounds)
    catalogue = Catalogue(
        _unpack(tensors["ids/users"]),
        _unpack(tensors["ids/items"]),
        Rows(tensors["seen/ptr"], tensors["seen/items"].long()),
        tensors["counts/trained_on"],
    )
    return scorer, catalogue, description.training


def _checksum(description: str, tensors: State) -> int:
    checksum = zlib.crc32(description.encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, checksum)
    return checksum


def _pack(ids: Ids) -> Tensor:
    """Integers as they are, and anything else as the bytes of a JSON list."""
    if ids.raw.dtype.kind == "i":
        return torch.tensor(ids.raw, dtype=torch.long)
    plain = [each if isinstance(each, int | float) else str(each) for each in ids.raw.tolist()]
    return torch.frombuffer(bytearray(json.dumps(plain).encode()), dtype=torch.uint8)


def _unpack(packed: Tensor) -> Ids:
    if packed.dtype == torch.long:
        return Ids(packed.numpy())
    return Ids(np.array(json.loads(packed.numpy().tobytes()), object))
