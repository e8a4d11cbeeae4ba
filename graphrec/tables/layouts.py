"""The kinds of table, and the usual names of their columns."""

import re
from dataclasses import dataclass

_USER = "user uid u customer member visitor client reviewer viewer person account shopper listener"
_ITEM = (
    "item iid i sid movie film product artist book song track asin parentasin isbn sku business "
    "article game video anime recipe venue"
)
_YES_OR_NO = "like liked islike isliked click clicked isclick recommended isrecommended votedup"
_TIME = "time timestamp date datetime ts unixtime unixreviewtime createdat ratedat eventtime"

# The first of each is the plainest, and wins over the others.
NAMES = {
    role: names.split()
    for role, names in {
        "user": _USER,
        "item": _ITEM,
        "rating": "rating ratings score stars star rate label overall grade bookrating movierating",
        "weight": "weight count counts plays playcount listens views clicks quantity confidence",
        "time": _TIME,
        "time_of_day": "timeofday clock",
        "truster": f"truster trustor source src from follower {_USER}",
        "trustee": "trustee target dst to followee followed friend friends contact sid trusted",
        "trust.weight": "weight trust value trustvalue strength score rating sign",
        "head": "head h subject source src from",
        "relation": "relation r rel predicate type",
        "tail": "tail t object target dst to",
        "links.item": _ITEM,
        "entity": "entity",
        "items.item": f"{_ITEM} id",
    }.items()
}
# These serve only where no column has one of the names above.
LESSER_NAMES = {
    "user": [f"{name}name" for name in _USER.split()],
    "item": [f"{name}{end}" for name in _ITEM.split() for end in ("name", "title")],
    "rating": _YES_OR_NO.split(),
}


@dataclass(frozen=True)
class Layout:
    """A kind of table: the roles that it must have, in their usual order, and those it may."""

    name: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    is_list: bool = False  # whether it may have a single column
    may_be_empty: bool = False

    @property
    def roles(self) -> tuple[str, ...]:
        return self.required + self.optional


INTERACTIONS = Layout("interactions", ("user", "item"), ("rating", "weight", "time", "time_of_day"))
TRUST = Layout("trust", ("truster", "trustee"), ("trust.weight",))
KNOWLEDGE = Layout("knowledge", ("head", "relation", "tail"))
LINKS = Layout("links", ("links.item", "entity"))
ITEMS = Layout("items", ("items.item",))
PAIRS = Layout("pairs", ("user", "item"), may_be_empty=True)
USERS = Layout("users", ("user",), is_list=True, may_be_empty=True)
FILTER = Layout("the list of items", ("item",), ("user",), is_list=True, may_be_empty=True)


def name_key(name: str) -> str:
    """``User ID``, ``user_id:token`` and ``userId`` are all ``user``."""
    word = re.sub(r"[\W_]", "", re.sub(r":(token|float)\w*$", "", name.lower()))
    return re.sub(r"(?<=...)(id|idx|index)$", "", word)
