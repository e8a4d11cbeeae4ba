"""Migrates a model file of format 1, which named a model's class and no scorer, to format 2."""

import json
import re
from typing import Any

import numpy as np

from graphrec.serving.fold_in.least_squares import implicit_terms
from graphrec.serving.trained_model import Arrays, TrainedModel

_FACTORIZATIONS = "ARMF BasicMF BiasedMF Biases CUNE NEMF SocialMF SocialRec SocialReg"
_TILES = {
    "NCF": (32, 512),
    "SNCF": (32, 512),
    "WideDeep": (32, 512),
    "NFM": (16, 512),
    "NAIS": (1 << 14, 128),
    "RippleNet": (16, 512),
}
_WEIGHTS = {
    r"^inputs$": "bin_inputs",
    r"^product_weight$": "output.product",
    r"^table$": "inputs.table",
    r"^(by_level|to_users|to_items|user_dense|item_dense)": r"encoder.\1",
    r"^level_": "decoder.level_",
}
# What a model did before it had these settings.
_SETTINGS: dict[str, dict[str, Any]] = {
    "DriftLSTM": {"layers": 0, "taste_weight": 1.0},
    "GRU4Rec": {"item_bias": False},
    "KGCMC": {"siblings": False},
    "MAGN": {"learnt_gate": True, "friends": None},
}
_STATES = {
    "deep_user": "user_deep",
    "deep_item": "item_deep",
    "among": "user_pairs",
    "query": "user_query",
    "keys": "item_keys",
    "values": "item_values",
    "newcomer": "cold_start",
}


def migrate(description: dict[str, Any], groups: dict[str, Arrays]) -> dict[str, Any]:
    """The new description. ``groups`` is changed in place."""
    for name, packed in groups["ids"].items():
        if packed.dtype == np.uint8:  # a JSON list
            lines = "".join(json.dumps(each) + "\n" for each in json.loads(packed.tobytes()))
            groups["ids"][name] = np.frombuffer(lines.encode(), np.uint8)
    shared = {"task": description["task"], "bounds": description["bounds"]}
    if description["members"]:
        weights = description["settings"]["weights"]
        members = [
            _scorer(each | shared, groups, f"member{at}.")
            | {"scale": each["scale"] * weights[at] / sum(weights)}
            for at, each in enumerate(description["members"])
        ]
        scorer = {"kind": "blend", "model": _model(description), "members": members}
    else:
        scorer = _scorer(description, groups, "")
    return {"scorer": scorer, "training": {"counts_every_row": True} | description["training"]}


def _model(old: dict[str, Any]) -> dict[str, Any]:
    settings = {"patience" if name == "wait" else name: x for name, x in old["settings"].items()}
    settings |= _SETTINGS.get(old["model"], {})
    kept = {"sizes": old["sizes"], "task": old["task"]}
    return {"name": old["model"], "label": None, "settings": settings, **kept}


def _scorer(old: dict[str, Any], groups: dict[str, Arrays], prefix: str) -> dict[str, Any]:
    model, name, (users, items, *_) = _model(old), old["model"], old["sizes"]
    settings, is_ranking = model["settings"], old["task"] == "ranking"
    weights = groups.setdefault(f"{prefix}weights", {})
    state = groups[f"{prefix}state"]
    terms = groups[f"{prefix}terms"] = groups.pop(f"{prefix}stand_in", {})
    for pattern, replacement in _WEIGHTS.items():
        for key in list(weights):
            weights[re.sub(pattern, replacement, key)] = weights.pop(key)
    if name != "RippleNet":
        state.update({new: state.pop(key) for key, new in _STATES.items() if key in state})
    state.update(
        {new: terms.pop(x) for x, new in [("entity",) * 2, ("own", "friend")] if x in terms}
    )

    kind, fold_in, tile = (
        "network" if name in _TILES else "factors",
        ["regression"],
        _TILES.get(name),
    )
    embedding: tuple | None = ("", None, -1 if is_ranking and "inputs.table" in weights else None)
    if name in _FACTORIZATIONS.split():
        fold_in, first = ["posterior"], 2 if settings["solver"] == "descent" else 3
        embedding = ("", first, None) if settings["factors"] else None
    elif name in ("IALS", "EALS"):
        fans = groups["learnt"]["columns"]
        fans = np.bincount(groups[f"{prefix}indices"]["items"][fans] if prefix else fans)
        fold_in = ["least_squares"]
        groups[f"{prefix}terms"] = _least_squares(name, settings, state, fans, users)
    elif name in ("ItemPop", "RecentPop"):
        embedding = None
    elif name in ("DriftLSTM", "RRN"):
        embedding = ("", None, settings["factors"])
    elif name in ("MAGN", "SAMN"):
        fold_in = ["regression", "network"]
    elif name == "WideDeep":
        embedding = ("_deep", None, None)
    elif name == "NFM":
        state.update(item=weights["item"], item_bias=weights["bias"][:, 0])
    elif name == "NAIS":
        fold_in = ["network"]
        state.update(likes_ptr=state.pop("ptr"), likes=state.pop("items"))
        state.update(item=weights["target"], item_id=np.arange(items))
    elif name == "RippleNet":
        fold_in, embedding, state["item_bias"] = ["network"], ("", None, None), state.pop("bias")
    elif name in ("GCMC", "KGCMC") and (not is_ranking or "user_query" in state):
        kind, tile = "network", (256, 512) if settings["linear"] else (32, 256)
    elif name == "EASE":
        kind, fold_in, embedding, tile = (
            "paths",
            [],
            None,
            (max(1, min(256, 2**24 // items)), items),
        )
        names = {"user_ptr": "likes_ptr", "items": "likes", "item_ptr": "fans_ptr", "users": "fans"}
        groups[f"{prefix}state"] = {names[key]: value for key, value in state.items()} | weights
    elif ":" in name and TrainedModel(**model).run("has_own_score"):  # a user's class
        kind, tile = "network", (64, 1024)
    options = {"fold_in": fold_in, "embedding": embedding, "tile_shape": tile or (256, 4096)}
    return {"kind": kind, "model": model, "bounds": old["bounds"], **options}


def _least_squares(
    name: str, settings: dict, state: Arrays, fans: np.ndarray, users: int
) -> Arrays:
    """The penalties that such a model was trained with. Its file held a regression instead."""
    likes, side = fans.sum(), (users * len(fans)) ** 0.5
    mean, ridge = (
        settings["unobserved_weight"] or 1.2 * likes**0.5 / side,
        0.8 * (likes / side) ** 0.5,
    )
    if name == "EALS":
        missed = fans ** settings["popularity_power"]
        missed = missed * (mean / missed.mean())
        return implicit_terms(state, missed, missed, settings["regularization"] or ridge, 0)
    ridge = settings["regularization"] or ridge / (mean * side)
    return implicit_terms(
        state, np.full(len(fans), mean), 0 * fans, ridge * mean * len(fans), ridge
    )
