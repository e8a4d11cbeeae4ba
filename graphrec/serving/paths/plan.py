"""Which paths a graph has. The kernels, the layer and the explanations all read this."""

from functools import cached_property
from typing import Literal

import numpy as np
import pydantic

LIKES, DISLIKES, FRIENDS = "likes", "dislikes", "friends"


class Step(pydantic.BaseModel):
    """One operation on a user's messages, which are a value for each of some nodes.

    Attributes:
        operation: ``start`` takes the user's own edges of the sort ``source``, or one list for
            everyone. ``send`` passes the messages of the step ``source`` through the table
            ``operand``. ``best`` keeps the ``size`` highest, to a ``power``. ``meet`` multiplies
            two steps. ``gather`` lets each candidate collect along its own row of a table, and
            ``project`` passes through ``size`` factors.
        nodes: The type of the nodes at which the messages arrive. An empty one stands for all the
            plan's ``sides``, one after the other.
        kind: The evidence that it stands for, if the ranker reads it.
        half_life: For a start, the number of later likes after which one counts half.
        rarity: For a start, the power of an item's popularity by which it is divided.
        by: For a start, the attribute that weighs each like.
    """

    name: str
    operation: Literal["start", "send", "best", "meet", "gather", "project"]
    source: str
    nodes: str
    operand: str = ""
    size: int = 0
    power: int = 1
    kind: str = ""
    half_life: float = 0
    rarity: float = 0
    by: Literal["", "rating", "weight"] = ""


class Plan(pydantic.BaseModel):
    """The steps, each after those that it reads.

    Attributes:
        cut: The hold-out that the ranker learnt from.
        rows: Each table's first row in the state, which holds one table under the other.
        factors: The first columns of each low-rank table's two sides.
        phrases: How an edge of each table, or of each sort of start, reads in an explanation.
        sides: The node types beside users and items.
        item_kinds: The kind of evidence of each feature that an item has by itself.
    """

    cut: Literal["time", "last", "random"]
    steps: list[Step] = []
    rows: dict[str, int] = {}
    factors: dict[str, tuple[int, int]] = {}
    phrases: dict[str, str] = {}
    sides: list[str] = []
    item_kinds: list[str] = []

    @classmethod
    def unpacked(cls, packed: np.ndarray) -> "Plan":
        return cls.model_validate_json(packed.tobytes())

    def packed(self) -> np.ndarray:
        return np.frombuffer(bytearray(self.model_dump_json(exclude_defaults=True), "utf-8"), "u1")

    def step(self, name: str) -> Step:
        return next(step for step in self.steps if step.name == name)

    def pointers(self, table: str) -> tuple[int, int | None]:
        """The range of the state's ``ptr`` that belongs to a table."""
        following = [first + 1 for first in self.rows.values() if first > self.rows[table]]
        return self.rows[table], min(following, default=None)

    @cached_property
    def kinds(self) -> list[str]:
        return list(dict.fromkeys([path.kind for path in self.paths] + self.item_kinds))

    @cached_property
    def starts(self) -> list[Step]:
        return [step for step in self.steps if step.operation == "start"]

    @cached_property
    def paths(self) -> list[Step]:
        """The steps that the ranker reads."""
        return [step for step in self.steps if step.kind]

    def proposes(self, path: Step) -> bool:
        """Whether a path reaches items by itself, with positive messages."""
        is_signed = path.operation == "send" and self.step(path.source).by == "rating"
        return path.operation in ("start", "send") and not is_signed
