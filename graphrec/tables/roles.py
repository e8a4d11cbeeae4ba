"""Which column of a table plays which role."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from graphrec.errors import InputError
from graphrec.tables.kinds import is_numbered_time, is_scale, kind_of, sample
from graphrec.tables.layouts import (
    FILTER,
    INTERACTIONS,
    ITEMS,
    LESSER_NAMES,
    NAMES,
    TRUST,
    Layout,
    name_key,
)
from graphrec.tables.numbers import to_numbers
from graphrec.tables.sources import Source, open_table
from graphrec.tables.table import Table

type Columns = Mapping[str, str | int | None]

_LARGEST_RATING = 100
_ROW_NUMBERS = ("", "Unnamed: 0")


def read_table(source: Source, layout: Layout, columns: Columns | None = None) -> Table:
    """Open a table and find the position of each role that it has.

    With a header, roles go by the names. Without one they go by the layout's order, and an
    optional role only to a column whose values fit it. Where two readings remain, it refuses.
    """
    if unknown := set(columns or {}) - set(NAMES):
        raise InputError(f"columns: no role {unknown.pop()!r}; the roles are {', '.join(NAMES)}")
    stated = {role: at for role, at in (columns or {}).items() if role in layout.roles}
    names = {name for role in layout.roles for name in NAMES[role] + LESSER_NAMES.get(role, [])}
    names |= {name_key(at) for at in stated.values() if isinstance(at, str)}
    table = open_table(source, layout.name, lambda cell: name_key(cell) in names, layout.is_list)
    if not (len(table) or layout.may_be_empty):
        raise InputError(f"{table.name} has {'a header but ' * bool(table.header)}no rows")
    if len(table.spare) < len(layout.required):
        raise InputError(
            f"{table.name} has {len(table.spare)} column(s) and needs {', '.join(layout.required)}"
        )
    found = {role: _position(table, role, at) for role, at in stated.items() if at is not None}
    if len(set(found.values())) < len(found):
        raise InputError(f"columns gives one column of {table.name} two roles")
    table, open_roles = replace(table, roles=found), [r for r in layout.roles if r not in stated]
    (_assign_by_position if table.header is None else _assign_by_name)(
        table, layout, open_roles, found
    )
    if missing := [role for role in layout.required if role not in found and layout is not ITEMS]:
        raise InputError(
            f"{table.name}: no column is known as the {missing[0]} among "
            f"{', '.join(map(str, table.frame.columns))}; {how_to_state(missing[0])}"
        )
    return replace(table, roles={role: found[role] for role in layout.roles if role in found})


def how_to_state(role: str, column: object = "NAME_OR_POSITION") -> str:
    return f"say so with columns={{{role!r}: {column!r}}} or --columns {role}={column}"


def either(table: Table, role: str, positions: list[int]) -> InputError:
    """The refusal where several columns could play a role."""
    labels = [table.label(at) for at in positions]
    return InputError(
        f"{table.name}: {' and '.join(labels)} could each be the {role}; choose one and "
        f"{how_to_state(role, labels[0])}"
    )


def named(table: Table, names: Iterable[str]) -> list[int]:
    """The spare columns that have one of these names."""
    return [at for at in table.spare if name_key(table.label(at)) in names]


def _position(table: Table, role: str, column: str | int) -> int:
    header, width = table.header or [], table.frame.shape[1]
    if not isinstance(column, str):
        if 0 <= column < width:
            return int(column)
        raise InputError(f"{table.name} has columns 0 to {width - 1}, so no {role}={column}")
    matches = [at for at, name in enumerate(header) if name == column]
    matches = matches or [
        at for at, name in enumerate(header) if name_key(name) == name_key(column)
    ]
    if len(matches) != 1:
        has = f"its columns are {', '.join(header)}" if header else "it has no header"
        raise InputError(f"{table.name} has no one column {column!r} for the {role}; {has}")
    return matches[0]


def _assign_by_name(table: Table, layout: Layout, roles: list[str], found: dict[str, int]) -> None:
    if layout is ITEMS:  # its reader goes by the ids that the interactions use
        return
    for role in (role for role in roles if not role.startswith("time")):
        tiers = NAMES[role][:1], NAMES[role], LESSER_NAMES.get(role, [])
        matches: list[int] = next(filter(None, (named(table, names) for names in tiers)), [])
        if len(matches) > 1:
            raise either(table, role, matches)
        if matches:
            found[role] = matches[0]
    if "time" in roles:
        _assign_named_time(table, found)
    if "time" in found and "time_of_day" in roles:
        clocks = named(table, NAMES["time"] + NAMES["time_of_day"])
        if clocks := [at for at in clocks if kind_of(table.column(at)) == "time_of_day"]:
            found["time_of_day"] = clocks[0]
    missing = [role for role in roles if role in layout.required and role not in found]
    free = [at for at in table.spare if (table.header or [])[at] not in _ROW_NUMBERS]
    if missing and len(free) > len(missing) and layout is INTERACTIONS and "time" in roles:
        free = [at for at in free if kind_of(table.column(at)) != "date"]
    # Users and items are too easily swapped to take both by their order.
    if len(free) == len(missing) and missing != ["user", "item"]:
        found.update(zip(missing, free, strict=True))
    if not all(role in found for role in layout.required):
        return
    if "time" in roles and "time" not in found:
        _assign_dates(table, found)
    opinions = {INTERACTIONS: ["rating", "weight"], TRUST: ["trust.weight"]}.get(layout, [])
    if opinions and all(role in roles and role not in found for role in opinions):
        _refuse_unnamed_opinions(table, opinions[0])


def _assign_named_time(table: Table, found: dict[str, int]) -> None:
    matches = named(table, NAMES["time"])
    clocks = [at for at in matches if kind_of(table.column(at)) == "time_of_day"]
    matches = [at for at in matches if at not in clocks]
    if clocks and not matches:  # with no date beside it, reading it says what is wrong
        matches = [at for at in table.spare if kind_of(table.column(at)) == "date"] or clocks[:1]
    if len(matches) > 1:
        plainest = [at for at in named(table, ["time"]) if _kind(table, at) == "time"]
        if len(plainest) != 1:
            raise either(table, "time", matches)
        matches = plainest
    if matches:
        found["time"] = matches[0]


def _assign_dates(table: Table, found: dict[str, int]) -> None:
    """A column of real dates is the time, unless it describes the users or the items."""

    def describes(role: str, dates: pd.Series) -> bool:
        pairs = pd.DataFrame({"id": table.column(found[role]).array, "date": dates.array})
        return len(pairs.drop_duplicates()) == pairs["id"].nunique() < len(pairs) * 0.7

    dated = [at for at in table.spare if kind_of(table.column(at)) == "date"]
    dated = [
        at for at in dated if not any(describes(r, table.column(at)) for r in ("user", "item"))
    ]
    if len(dated) > 1:
        raise either(table, "time", dated)
    if dated:
        found["time"] = dated[0]


def _refuse_unnamed_opinions(table: Table, role: str) -> None:
    """Ignoring a column that holds ratings would turn dislikes into likes."""
    header = table.header or []
    spare = [at for at in table.spare if header[at] not in _ROW_NUMBERS]
    spare = [at for at in spare if not header[at].lower().endswith(("id", "index"))]
    numeric = [at for at in spare if _kind(table, at) in ("rating", "weight")]
    if len(numeric) == 1 and is_scale(table.column(numeric[0])):
        label = table.label(numeric[0])
        raise InputError(
            f"{table.name}: {label} holds values such as '{table.frame.iat[0, numeric[0]]}', so it "
            f"could be the {role} or mean something else; {how_to_state(role, label)}, or ignore "
            f"it with {role}=None"
        )


def _assign_by_position(
    table: Table, layout: Layout, roles: list[str], found: dict[str, int]
) -> None:
    required = [role for role in roles if role in layout.required]
    if layout is FILTER and len(table.spare) > 1:
        required = ["user", "item"]
    found.update(zip(required, table.spare, strict=False))
    optional = [role for role in roles if role in layout.optional]
    if not table.spare or not optional or layout is FILTER:
        return
    kinds = {at: _kind(table, at) for at in table.spare}
    if layout is TRUST:
        if weights := [at for at in kinds if kinds[at] not in ("time", "time_of_day")]:
            found["trust.weight"] = weights[0]
        return
    by_kind = {kind: at for at, kind in kinds.items()}
    is_clear = len(by_kind) == len(kinds) and not {"rating", "weight"} <= set(by_kind)
    is_clear &= "other" not in by_kind and ("time" in by_kind or "time_of_day" not in by_kind)
    if len(optional) < len(layout.optional):  # the caller has named what matters
        if is_clear:
            found.update({k: at for k, at in by_kind.items() if k in optional and k != "weight"})
    elif is_clear:
        found.update(by_kind)
    else:
        cells = ", ".join(f"{at}: {str(table.frame.iat[0, at])[:30]!r}" for at in list(kinds)[:6])
        raise InputError(
            f"{table.name} has {len(kinds) + 2} unnamed columns, and which is the rating, weight "
            f"or time is unclear ({cells}); give positions from 0 or None, as in "
            "columns={'rating': 4, 'time': 5} or --columns rating=4,time=5, or use "
            "format='adjacency' if a line is a user and their items"
        )


def _kind(table: Table, position: int) -> str:
    """The role that a column's values fit, or ``"other"``."""
    column = table.column(position)
    if (kind := kind_of(column)) != "number":
        return "time" if kind == "date" else kind
    if is_numbered_time(column):
        return "time"
    for values in sample(column), column:  # the sample may settle it
        if np.nanmax(to_numbers(pd.Series(values.dropna().unique()))) > _LARGEST_RATING:
            return "weight"
    return "rating"
