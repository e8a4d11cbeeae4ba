"""Collecting steps and tables into a plan and its state."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from graphrec.data.splits import Cut
from graphrec.ops.csr import Csr
from graphrec.ops.simd import padded
from graphrec.serving.paths.plan import Plan, Step
from graphrec.serving.trained_model import Arrays


class Builder:
    """Each method that adds a step returns its name, by which later steps refer to it."""

    def __init__(self, cut: Cut) -> None:
        self.plan, self.state = Plan(cut=cut), dict[str, np.ndarray]()
        self.own: dict[str, Csr] = {}
        self.tables: dict[str, csr_array] = {}
        self._targets: dict[str, str] = {}
        self._factors: list[np.ndarray] = []
        self._features: list[np.ndarray] = []

    def table(self, name: str, matrix: csr_array, phrase: str, nodes: str = "item") -> str:
        """``phrase`` has places for an edge's two ends, and ``nodes`` is the type of the second."""
        self.plan.rows[name] = sum(each.shape[0] for each in self.tables.values())
        self.tables[name], self._targets[name], self.plan.phrases[name] = matrix, nodes, phrase
        return name

    def factors(self, name: str, left: np.ndarray, right: np.ndarray, phrase: str) -> str:
        """The table ``left @ right.T`` between items."""
        first = sum(each.shape[1] for each in self._factors)
        for side in [left] if left is right else [left, right]:
            self._factors.append(np.pad(side, [(0, 0), (0, padded(side.shape[1]) - side.shape[1])]))
        second = first if left is right else first + self._factors[-1].shape[1]
        self.plan.factors[name], self.plan.phrases[name] = (first, second), phrase
        return name

    def item_feature(self, values: np.ndarray, kind: str) -> None:
        self._features.append(values)
        self.plan.item_kinds.append(kind)

    def start(self, source: str, nodes: str = "item", kind: str = "", **weighing: Any) -> str:
        said = ", ".join(f"{key} {value}".replace("_", "-") for key, value in weighing.items())
        name = f"{source} ({said})" if said else source
        return self._add(name, "start", source, nodes, kind=kind, **weighing)

    def send(self, source: str, table: str, kind: str = "") -> str:
        nodes = self._targets[table]
        return self._add(f"{source} > {table}", "send", source, nodes, operand=table, kind=kind)

    def gather(self, source: str, table: str, kind: str) -> str:
        return self._add(f"{source} < {table}", "gather", source, "item", operand=table, kind=kind)

    def project(self, source: str, factors: str, rank: int, kind: str) -> str:
        name, given = f"{source} > {factors} at rank {rank}", {"size": padded(rank), "kind": kind}
        return self._add(name, "project", source, "item", operand=factors, **given)

    def best(self, source: str, size: int, power: int = 1) -> str:
        name = f"{source}, best {size}" + f" to the power {power}" * (power > 1)
        return self._add(name, "best", source, self.plan.step(source).nodes, size=size, power=power)

    def meet(self, source: str, other: str) -> str:
        nodes = self.plan.step(source).nodes
        return self._add(f"{source} and ({other})", "meet", source, nodes, operand=other)

    def finished(self) -> Arrays:
        tables = self.tables.values()
        lengths = np.concatenate([np.diff(each.indptr) for each in tables])
        return self.state | {
            "plan": self.plan.packed(),
            "ptr": np.append(0, lengths.cumsum(dtype=np.int64)),
            "columns": np.concatenate([each.indices for each in tables], dtype=np.int32),
            "values": np.concatenate([each.data for each in tables], dtype=np.float32),
            "factors": np.hstack(self._factors),
            "item_features": np.stack(self._features, 1, dtype=np.float32),
            "most_nodes": np.array(max(max(each.shape) for each in tables)),
        }

    def _add(self, name: str, operation: Any, source: str, nodes: str, **rest: Any) -> str:
        if all(step.name != name for step in self.plan.steps):
            step = Step(name=name, operation=operation, source=source, nodes=nodes, **rest)
            self.plan.steps.append(step)
        return name
