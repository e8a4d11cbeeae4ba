"""The model file: which arrays it holds, under which names. See docs/serving.md."""

import json
import os
from typing import Any, NamedTuple

import numpy as np

from graphrec.errors import InputError
from graphrec.ops.csr import Csr
from graphrec.serving import format_1, tensor_file
from graphrec.serving.catalogue import Catalogue, TrainingEdges
from graphrec.serving.profiles import Profiles
from graphrec.serving.record import Training
from graphrec.serving.scorers import BlendScorer, Fallback, Member, Scorer
from graphrec.serving.trained_model import Arrays, TrainedModel
from graphrec.tables.ids import Ids
from graphrec.version import __version__

FORMAT_VERSION = 2

_IDS = ("users", "items", "entities", "relations")
_ROWS = ("seen", "learnt", "friends", "neighbours")
_MODEL = ("name", "label", "settings", "sizes", "task")
_OPTIONS = ("bounds", "fold_in", "embedding", "tile_shape")


class Contents(NamedTuple):
    scorer: Scorer
    catalogue: Catalogue
    edges: TrainingEdges
    training: Training


def write(path: str | os.PathLike[str], contents: Contents) -> None:
    scorer, catalogue, edges, training = contents
    ids = catalogue.users, catalogue.items, edges.entities, edges.relations
    groups: dict[str, Arrays] = {
        "ids": {name: each.packed() for name, each in zip(_IDS, ids, strict=True)},
        "counts": {"trained_on": catalogue.trained_on},
        "edges": {"relation": edges.relation, "links": edges.links},
    }
    rows = catalogue.seen, edges.profiles.items, edges.profiles.friends, edges.neighbours
    for name, (ptr, columns) in zip(_ROWS, rows, strict=True):
        groups[name] = {"ptr": ptr, "columns": columns.astype(np.int32, copy=False)}
    if scorer.model.task == "rating":
        groups["edges"]["rating"] = edges.profiles.rating
    description = {
        "format": FORMAT_VERSION,
        "written_by": __version__,
        "scorer": _describe(scorer, groups),
        "training": training.model_dump(),
    }
    arrays = {f"{group}/{name}": x for group, own in groups.items() for name, x in own.items()}
    tensor_file.write(path, description, arrays)


def _describe(scorer: Scorer, groups: dict[str, Arrays], prefix: str = "") -> dict[str, Any]:
    """Adds the scorer's arrays to ``groups``."""
    model = scorer.model
    described: dict[str, Any] = {
        "kind": scorer.kind,
        "model": {x: getattr(model, x) for x in _MODEL},
    }
    if isinstance(scorer, BlendScorer):
        for at, (own, scale, users, items) in enumerate(scorer.members):
            member = _describe(own, groups, f"{prefix}member{at}.") | {"scale": scale}
            described.setdefault("members", []).append(member)
            groups[f"{prefix}member{at}.indices"] = {"users": users, "items": items}
        return described
    groups[f"{prefix}weights"] = model.run("weights") if model.weights is None else model.weights
    groups[f"{prefix}state"], groups[f"{prefix}terms"] = scorer.state, scorer.terms
    groups[f"{prefix}fallback"] = scorer.fallback._asdict()
    return described | {name: getattr(scorer, name) for name in _OPTIONS}


def read(path: str | os.PathLike[str], device: Any) -> Contents:
    text, arrays = tensor_file.read(path)
    try:
        if (version := (description := json.loads(text))["format"]) > FORMAT_VERSION:
            raise InputError(
                f"{path} has format {version}, and this graphrec reads up to {FORMAT_VERSION}; "
                "upgrade graphrec"
            )
        if arrays.pop("checksum")[0] != tensor_file.checksum(text, arrays):
            raise ValueError("its checksum does not match")
        groups: dict[str, Arrays] = {}
        for name, stored in ({name: name for name in arrays} | description["aliases"]).items():
            group, _, own = name.partition("/")
            groups.setdefault(group, {})[own] = arrays[stored]
        if version == 1:
            description = format_1.migrate(description, groups)
        return _restore(description, groups, device)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: {' '.join(str(error).split())}") from None


def _restore(description: dict[str, Any], groups: dict[str, Arrays], device: Any) -> Contents:
    users, items, entities, relations = (Ids.unpacked(groups["ids"][name]) for name in _IDS)
    seen, own, friends, neighbours = (Csr(**groups[name]) for name in _ROWS)
    edges = groups["edges"]
    rating = edges.get("rating", np.broadcast_to(np.float32(1), len(own.columns)))
    profiles = Profiles(own, rating, friends)
    return Contents(
        _scorer(description["scorer"], groups, device),
        Catalogue(users, items, seen, groups["counts"]["trained_on"]),
        TrainingEdges(profiles, neighbours, edges["relation"], edges["links"], entities, relations),
        Training(**description["training"]),
    )


def _scorer(described: dict, groups: dict[str, Arrays], device: Any, prefix: str = "") -> Scorer:
    weights, state, terms = (groups.get(prefix + x, {}) for x in ("weights", "state", "terms"))
    model = TrainedModel(**described["model"], weights=weights, device=device)
    if described["kind"] == BlendScorer.kind:
        members = [
            Member(_scorer(each, groups, device, own), each["scale"], **groups[f"{own}indices"])
            for at, each in enumerate(described["members"])
            for own in [f"{prefix}member{at}."]
        ]
        model.members = [member.scorer.model for member in members]
        return BlendScorer.of(model, members)
    cls = {each.kind: each for each in Scorer.__subclasses__()}[described["kind"]]
    options: dict[str, Any] = {
        name: described[name] and tuple(described[name]) for name in _OPTIONS
    }
    fallback = Fallback(**groups[f"{prefix}fallback"])
    return cls(model=model, state=state, terms=terms, fallback=fallback, **options)
