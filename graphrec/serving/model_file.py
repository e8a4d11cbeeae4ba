"""The model file: safetensors, with a JSON description in its metadata. See docs/serving.md."""

import json
import os
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydantic
import safetensors
import torch
from safetensors.torch import save_file
from torch import Tensor

from graphrec.atomic import replacing
from graphrec.data import Ids, Sizes, Task
from graphrec.errors import InputError
from graphrec.models import IALS, Fallback, Profiles, State
from graphrec.models.knowledge.facts import ItemFacts
from graphrec.models.registry import find_model, name_of
from graphrec.ops import Rows
from graphrec.serving.blended import BlendedScorer, Member
from graphrec.serving.catalogue import Catalogue
from graphrec.serving.evidence import Evidence
from graphrec.serving.record import Training
from graphrec.serving.scorer import Scorer
from graphrec.torch_state import seeded
from graphrec.version import __version__

FORMAT_VERSION = 1

_GROUPS = ("weights", "state", "stand_in", "fallback")
_IDS = ("users", "items", "entities", "relations")
_ROWS = ("seen", "learnt", "friends", "neighbours")


class _Model(pydantic.BaseModel):
    model: str
    settings: dict[str, Any]
    sizes: Sizes
    members: list["_Model"] = []  # of a blend
    scale: float = 1.0  # of a member


class _Description(_Model):
    format: int
    written_by: str
    task: Task
    bounds: tuple[float, float] | None
    training: Training
    aliases: dict[str, str]  # tensors that are stored once under another name


class Contents(NamedTuple):
    scorer: Scorer
    catalogue: Catalogue
    evidence: Evidence
    training: Training


def write(path: str | os.PathLike[str], contents: Contents) -> None:
    scorer, catalogue, evidence, training = contents
    ids = catalogue.users, catalogue.items, evidence.entities, evidence.relations
    rows = catalogue.seen, *evidence.profiles[::2], evidence.facts.neighbours
    groups = _groups(scorer) | {
        "ids": {name: _pack(each) for name, each in zip(_IDS, ids, strict=True)},
        "counts": {"trained_on": catalogue.trained_on},
        "edges": {"relation": evidence.facts.relation, "links": evidence.links},
    }
    for name, (ptr, columns) in zip(_ROWS, rows, strict=True):
        groups[name] = {"ptr": ptr, "columns": columns.int()}
    if scorer.model.task == "rating":
        groups["edges"]["rating"] = evidence.profiles.rating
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
        **dict(_describe(scorer)),
        format=FORMAT_VERSION,
        written_by=__version__,
        task=scorer.model.task,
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


def _describe(scorer: Scorer, scale: float = 1.0) -> _Model:
    model, members = scorer.model, []
    settings = model.settings
    if isinstance(scorer, BlendedScorer):
        members = [_describe(member.scorer, member.scale) for member in scorer.members]
        del settings["members"]
    return _Model(
        model=name_of(type(model)),
        settings=settings,
        sizes=model.sizes,
        members=members,
        scale=scale,
    )


def _groups(scorer: Scorer, prefix: str = "") -> dict[str, State]:
    if not isinstance(scorer, BlendedScorer):
        parts = scorer.model.state_dict(), scorer.state, scorer.stand_in, scorer.fallback._asdict()
        return {prefix + name: part for name, part in zip(_GROUPS, parts, strict=True)}
    groups: dict[str, State] = {}
    for at, member in enumerate(scorer.members):
        groups |= _groups(member.scorer, f"member{at}.")
        groups[f"member{at}.indices"] = {"users": member.users, "items": member.items}
    return groups


def read(path: str | os.PathLike[str], device: torch.device) -> Contents:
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


def _restore(description: _Description, tensors: State, device: torch.device) -> Contents:
    tensors |= {name: tensors[stored] for name, stored in description.aliases.items()}

    def group(name: str, place: torch.device | str = "cpu") -> State:
        members = ((key.partition("/"), tensor) for key, tensor in tensors.items())
        return {key[2]: tensor.to(place) for key, tensor in members if key[0] == name}

    def restored(described: _Model, prefix: str = "") -> Scorer:
        model = find_model(described.model, may_import=False)(**described.settings)
        with seeded(torch.device("cpu"), 0):
            model.allocate(described.sizes, description.task)
        model.load_state_dict(group(f"{prefix}weights"), assign=True)
        state, stand_in = (group(prefix + name, device) for name in ("state", "stand_in"))
        if isinstance(model, IALS) and "gram" not in stand_in:  # saved with a regression instead
            stand_in = model.fold_in_terms(state["item"], _fans(tensors, prefix).to(device))
        fallback = Fallback(**group(f"{prefix}fallback"))
        return Scorer(model.to(device).eval(), state, fallback, description.bounds, stand_in)

    if description.members:
        members = [
            Member(restored(each, f"member{at}."), each.scale, **group(f"member{at}.indices"))
            for at, each in enumerate(description.members)
        ]
        scorer: Scorer = BlendedScorer.of(
            members, description.settings["weights"], description.sizes
        )
    else:
        scorer = restored(description)
    users, items, entities, relations = (_unpack(tensors[f"ids/{name}"]) for name in _IDS)
    seen, own, friends, around = (
        Rows(tensors[f"{name}/ptr"], tensors[f"{name}/columns"].long()) for name in _ROWS
    )
    edges = group("edges")
    profiles = Profiles(own, edges.get("rating", torch.ones(1).expand(len(own.columns))), friends)
    facts = ItemFacts(around, edges["relation"])
    return Contents(
        scorer,
        Catalogue(users, items, seen, tensors["counts/trained_on"]),
        Evidence(profiles, facts, edges["links"], entities, relations),
        description.training,
    )


def _fans(tensors: State, prefix: str) -> Tensor:
    """The number of likes of each item of a model, or of a member of a blend."""
    items = tensors["learnt/columns"].long()
    return (tensors[f"{prefix}indices/items"][items] if prefix else items).bincount()


def _checksum(description: str, tensors: State) -> int:
    checksum = zlib.crc32(description.encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, checksum)
    return checksum


def _pack(ids: Ids) -> Tensor:
    """Integers as they are, and anything else as the bytes of a JSON list."""
    if ids.raw.dtype.kind == "i":
        return torch.tensor(ids.raw, dtype=torch.long)
    plain = ids.raw.tolist()
    if set(map(type, plain)) != {str}:
        plain = [each if isinstance(each, int | float) else str(each) for each in plain]
    return torch.frombuffer(bytearray(json.dumps(plain).encode()), dtype=torch.uint8)


def _unpack(packed: Tensor) -> Ids:
    if packed.dtype == torch.long:
        return Ids(packed.numpy())
    return Ids(np.array(json.loads(packed.numpy().tobytes()), object))
