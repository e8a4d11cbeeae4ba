"""Which column of a table plays which role."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from graphrec.data.table import Source, Table, read_table
from graphrec.errors import InputError

Columns = Mapping[str, str | int | None]

_log = logging.getLogger(__name__)

_USER = "user uid u customer member visitor client reviewer viewer person account shopper listener"
_ITEM = (
    "item iid i sid movie film product artist book song track asin isbn sku business article "
    "game video anime recipe venue"
)
_NAMES = {
    "user": _USER,
    "item": _ITEM,
    "rating": "rating ratings score stars star rate label overall grade bookrating movierating",
    "weight": "weight count counts plays playcount listens views clicks quantity confidence",
    "time": "time timestamp date datetime ts unixtime unixreviewtime createdat ratedat eventtime",
    "truster": f"truster trustor source src from follower {_USER}",
    "trustee": "trustee target dst to followee followed friend contact sid trusted",
    "trust.weight": "weight trust value trustvalue strength score",
    "head": "head h subject source src from",
    "relation": "relation r rel predicate type",
    "tail": "tail t object target dst to",
    "links.item": _ITEM,
    "entity": "entity",
    "items.item": f"id {_ITEM}",
}
_LARGEST_RATING = 100
_EARLIEST_UNIX_TIME = 1e8  # 1973


@dataclass(frozen=True)
class Layout:
    """A kind of table: the roles that it must have, in their usual order, and those it may."""

    name: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()

    @property
    def roles(self) -> tuple[str, ...]:
        return self.required + self.optional


INTERACTIONS = Layout("interactions", ("user", "item"), ("rating", "weight", "time"))
TRUST = Layout("trust", ("truster", "trustee"), ("trust.weight",))
KNOWLEDGE = Layout("knowledge", ("head", "relation", "tail"))
LINKS = Layout("links", ("links.item", "entity"))
ITEMS = Layout("items", ("items.item",))
PAIRS = Layout("pairs", ("user", "item"))
USERS = Layout("users", ("user",))
ITEM_LIST = Layout("the list of items", ("item",), ("user",))


def read_roles(
    source: Source, layout: Layout, columns: Columns | None = None
) -> tuple[Table, dict[str, int]]:
    """Open a table and find the position of each role that it has."""
    if unknown := set(columns or {}) - set(_NAMES):
        raise InputError(f"columns: no role {unknown.pop()!r}; the roles are {', '.join(_NAMES)}")
    stated = {role: at for role, at in (columns or {}).items() if role in layout.roles}
    names = {name for role in layout.roles for name in _NAMES[role].split()}
    names |= {_key(at) for at in stated.values() if isinstance(at, str)}
    table = read_table(
        source,
        layout.name,
        lambda cell: _key(cell) in names,
        min_width=1 if layout in (USERS, ITEM_LIST) else 2,
        # Item metadata only names entities, so a stray byte in a title does no harm.
        errors="backslashreplace" if layout is ITEMS else "strict",
    )
    if table.width < len(layout.required):
        raise InputError(
            f"{table.name} has {table.width} column(s) and needs {', '.join(layout.required)}"
        )
    found = {role: _position(table, role, at) for role, at in stated.items() if at is not None}
    if len(set(found.values())) < len(found):
        raise InputError(f"columns gives one column of {table.name} two roles")
    open_roles = [role for role in layout.roles if role not in stated]
    if table.header is None:
        _assign_by_position(table, layout, open_roles, found)
    else:
        _assign_by_name(table, layout, open_roles, found)
    if missing := [role for role in layout.required if role not in found]:
        raise InputError(
            f"{table.name}: no column is known as the {missing[0]} among "
            f"{', '.join(map(str, table.frame.columns))}; {_how(missing[0])}"
        )
    return table, found


def _how(role: str, column: object = "NAME_OR_POSITION") -> str:
    return f"say so with columns={{{role!r}: {column!r}}} or --columns {role}={column}"


def _key(name: str) -> str:
    """``User ID``, ``user_id:token`` and ``userId`` are all ``user``."""
    word = re.sub(r"[\W_]", "", re.sub(r":(token|float)\w*$", "", name.lower()))
    return re.sub(r"(?<=...)(id|idx|index)$", "", word)


def _position(table: Table, role: str, column: str | int) -> int:
    header = table.header or []
    if not isinstance(column, str):
        if 0 <= column < table.width:
            return int(column)
        raise InputError(f"{table.name} has columns 0 to {table.width - 1}, so no {role}={column}")
    if column in header:
        return header.index(column)
    matches = [at for at, name in enumerate(header) if _key(name) == _key(column)]
    if len(matches) != 1:
        has = f"its columns are {', '.join(header)}" if header else "it has no header"
        raise InputError(f"{table.name} has no column {column!r} for the {role}; {has}")
    return matches[0]


def _free(table: Table, found: dict[str, int]) -> list[int]:
    return [at for at in range(table.width) if at not in found.values()]


def _assign_by_name(table: Table, layout: Layout, roles: list[str], found: dict[str, int]) -> None:
    header = table.header or []
    for role in roles:
        names = _NAMES[role].split()
        matches = [at for at in _free(table, found) if _key(header[at]) in names]
        matches = [at for at in matches if _key(header[at]) == names[0]] or matches
        if len(matches) > 1:
            raise InputError(
                f"{table.name}: {' and '.join(header[at] for at in matches)} could each be the "
                f"{role}; choose one and {_how(role, header[matches[0]])}"
            )
        if matches:
            found[role] = matches[0]
    missing = [role for role in roles if role in layout.required and role not in found]
    free = [at for at in _free(table, found) if header[at] not in ("", "Unnamed: 0")]
    # Users and items are too easily swapped to take both by their order.
    by_order = len(free) == len(missing) and missing != ["user", "item"]
    if by_order or layout is ITEMS:
        found.update(zip(missing, free, strict=False))
    elif free and not missing and layout is INTERACTIONS:
        _log.info("%s: not using %s", table.name, ", ".join(header[at] for at in free))


def _assign_by_position(
    table: Table, layout: Layout, roles: list[str], found: dict[str, int]
) -> None:
    required = [role for role in roles if role in layout.required]
    found.update(zip(required, _free(table, found), strict=False))
    free, optional = _free(table, found), [role for role in roles if role in layout.optional]
    if not free or not optional or layout is ITEM_LIST:
        return
    if layout is TRUST:
        if _likely_role(table, free[0]) != "time":
            found["trust.weight"] = free[0]
        return
    guesses = {_likely_role(table, at): at for at in free}
    is_clear = len(guesses) == len(free) <= 2 and set(guesses) != {"rating", "weight"}
    if len(optional) < len(layout.optional):  # the caller has named what matters
        if is_clear and "time" in guesses and "time" in optional:
            found["time"] = guesses["time"]
        if is_clear and "rating" in guesses and "rating" in optional:
            found["rating"] = guesses["rating"]
    elif is_clear:
        found.update(guesses)
        if "weight" in guesses:
            _log.info("%s: column %d holds counts, taken as weights", table.name, guesses["weight"])
    else:
        raise InputError(
            f"{table.name} has {table.width} unnamed columns, so which is the rating, weight or "
            "time is unclear; give positions from 0, as in columns={'rating': 4, 'time': 5} or "
            "--columns rating=4,time=5"
        )


def _likely_role(table: Table, position: int) -> str:
    numbers = table.peek(position)
    if np.isnan(numbers).mean() > 0.5:
        first = str(table.frame.iloc[0, position])
        return "time" if len(re.findall(r"\d", first)) >= 4 else "rating"
    numbers = numbers[np.isfinite(numbers)]
    if not len(numbers) or numbers.max() <= _LARGEST_RATING:
        return "rating"
    is_date = 19e6 < numbers.min() <= numbers.max() < 21e6
    return (
        "time"
        if is_date or np.median(np.unique(numbers[:100_000])) >= _EARLIEST_UNIX_TIME
        else "weight"
    )
