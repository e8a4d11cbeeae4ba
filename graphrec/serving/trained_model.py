"""The model that a scorer came from. It becomes a torch module only when a call needs one."""

from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Any, Literal

import numpy as np

type Arrays = dict[str, np.ndarray]


@dataclass
class TrainedModel:
    name: str  # by which its class is found
    label: str | None  # its repr, unless the file does not record that
    settings: dict[str, Any]
    sizes: tuple[int, ...]  # users, items, entities, relations and rating levels
    task: Literal["rating", "ranking"]
    weights: Arrays | None = None  # until the module exists
    members: list["TrainedModel"] = field(default_factory=list)  # of a blend
    device: Any = "cpu"

    def __str__(self) -> str:
        return self.label or repr(self.module)

    @cached_property
    def module(self) -> Any:
        return self.run("restore")

    def run(self, function: str, *arguments: Any) -> Any:
        """Call into ``graphrec.models.runtime``, which lies above serving and imports torch."""
        return getattr(import_module("graphrec.models.runtime"), function)(self, *arguments)
