"""Reading an allow or deny list. One that could be read in two ways is refused, never ignored."""

import logging
import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from graphrec.errors import InputError
from graphrec.tables import Ids, read_table
from graphrec.tables.ids import as_text, id_array
from graphrec.tables.layouts import FILTER, NAMES, name_key
from graphrec.tables.lists import flattened
from graphrec.tables.sources import is_table

_log = logging.getLogger(__name__)

_FILE_NAME = r"(?i).*\.(csv|tsv|txt|dat|jsonl?|parquet|feather|xlsx?|ods|gz|zip)"


class ItemList(NamedTuple):
    items: np.ndarray
    users: np.ndarray | None = None  # beside each item, unless the list is for everyone


def read_item_list(given: Any, name: str, users: Ids, items: Ids, asked: np.ndarray) -> ItemList:
    """Ids, a mapping from users to ids, or a table of items or of users and items.

    Args:
        name: ``"allow"`` or ``"deny"``.
        users, items: The ids that the model has heard of.
        asked: The users to be served, who may be new.
    """
    if isinstance(given, pd.Series):
        given = _from_series(given, name)
    if isinstance(given, Mapping):
        lists = [_ids(each, name) for each in given.values()]
        owners = id_array(list(given)).repeat([len(each) for each in lists])
        found = ItemList(
            np.concatenate([each.astype(object) for each in lists] or [owners]), owners
        )
        if not _count(items, found.items) and _count(items, owners) > _count(users, owners):
            raise InputError(f"{name} maps items such as '{owners[0]}'; its keys must be users")
    elif is_table(given):
        found = _from_table(given, name, users.extended(asked), items)
    else:
        found = ItemList(_ids(given, name))
    _check_unknown_items(found.items, name, items, isinstance(given, str))
    if found.users is not None:
        _refuse_respellings(found.users, name, users.extended(asked), "user")
    return found


def _count(ids: Ids, values: np.ndarray) -> int:
    return int((ids.find(values) >= 0).sum())


def _ids(given: Any, name: str) -> np.ndarray:
    ids = id_array(given)
    if ids.dtype == object and pd.api.types.infer_dtype(ids) != "string":
        if any(isinstance(each, bool | np.bool_) for each in ids):
            raise InputError(f"{name} holds True or False; give the ids, as in flags.index[flags]")
        if any(map(pd.api.types.is_list_like, ids)):
            raise InputError(f"{name} must be ids, a mapping from users to ids, or a table")
    return ids


def _from_series(given: pd.Series, name: str) -> Any:
    """Its values are the items. An index that says more than their places must name users."""
    index = given.index
    if given.dtype == object and given.map(pd.api.types.is_list_like).any():
        return given.explode().dropna().groupby(level=0).agg(list).to_dict()
    items = _ids(given, name)
    if name_key(str(index.name)) in NAMES["user"]:
        return pd.DataFrame({"user": index, "item": items})
    is_column = given.name is not None and index.dtype.kind == "i"  # of a frame, perhaps filtered
    if len(given) and (
        index.name is not None or not (is_column or isinstance(index, pd.RangeIndex))
    ):
        raise InputError(
            f"{name} is a Series whose index could hold users, items or neither; give .tolist() or "
            ".index for everyone, or name the index 'user'"
        )
    return items


def _from_table(given: Any, name: str, users: Ids, items: Ids) -> ItemList:
    if isinstance(given, pd.DataFrame) and given.index.dtype.kind != "i" and len(given):
        given = given.reset_index(allow_duplicates=True)  # which may hold the users
    table = read_table(given, FILTER)
    listed = _ids(table.ids("item").raw(), name)
    owners = table.ids("user").raw() if "user" in table.roles else None
    if table.is_text and table.header and _count(items, np.array(table.header, object)):
        raise InputError(
            f"{table.name} begins with {', '.join(table.header)}, which could be a header or an "
            "item; begin it with a header that is no item's id"
        )
    if owners is None:
        for at in table.spare:
            cells = flattened(table.column(at)).to_numpy(object)
            if table.label(at) != f"column {at}" and _count(users, cells):
                raise InputError(
                    f"{name}: the column {table.label(at)} holds users, so the list could be each "
                    "user's own or everyone's; name that column 'user', or leave it out"
                )
    elif table.header is None and len(table) and _misfit(owners, listed, users, items):
        raise InputError(
            f"{name}: with no header, '{owners[0]}, {listed[0]}' is a user and an item, which does "
            "not fit the model's ids; name the columns, as in item,reason or user,item"
        )
    if isinstance(given, os.PathLike):
        table.report()
    return ItemList(listed, owners)


def _misfit(first: np.ndarray, second: np.ndarray, users: Ids, items: Ids) -> bool:
    return not _count(items, second) or _count(items, first) > _count(users, first)


def _check_unknown_items(listed: np.ndarray, name: str, items: Ids, is_lone: bool) -> None:
    """An id that the model lacks is harmless, unless it was meant as one that the model has."""
    if not len(unknown := as_text(listed[items.find(listed) < 0])):
        return
    if is_lone and (re.fullmatch(_FILE_NAME, unknown[0]) or os.path.isfile(unknown[0])):  # noqa: PTH113
        raise InputError(
            f"{name}={unknown[0]!r} would be one item's id; give a file as a pathlib.Path"
        )
    _refuse_respellings(listed, name, items, "item")
    marks = r"\s*[,;|\t]\s*" if len(unknown) < len(listed) else r"[,;|\s]+"
    for text in unknown:
        if _count(items, np.array(re.split(marks, text), object)):
            raise InputError(f"{name}: '{text}' is no item, but holds one; give each id on its own")
    _log.warning("%s has %d unknown item(s), such as '%s'", name, len(unknown), unknown[0])


def _refuse_respellings(listed: np.ndarray, name: str, ids: Ids, kind: str) -> None:
    if respelled := ids.respellings(listed):
        theirs, ours = respelled[0]
        raise InputError(
            f"{name}: the model has no {kind} '{theirs}', but has '{ours}'; ids match by their "
            "text, with any zeros and capitals"
        )
