"""Collecting steps and tables into a plan and its state."""

from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch_geometric.data import HeteroData

from graphrec.data import RATES, Ids
from graphrec.data.events import order_keys
from graphrec.data.splits import Cut
from graphrec.models.paths.matrices import degrees, matrix_of, scaled, thinned
from graphrec.ops.csr import Csr
from graphrec.ops.simd import padded
from graphrec.ops.sorting import sort_stably
from graphrec.ops.svd import right_singular_vectors
from graphrec.serving.paths.histories import Histories
from graphrec.serving.paths.plan import LIKES, Plan, Step
from graphrec.serving.paths.popularity import POPULAR, TREND_FEATURES, TRENDING
from graphrec.serving.trained_model import Arrays

HUB = 500  # a node with more edges of a type is sampled


class Builder:
    """Each method that adds a step returns its name, and adding it again changes nothing.

    Attributes:
        likes: From users to items. ``onward`` is the same as the last step of a product.
        half_lives: With which older likes fade, where the next one is to be predicted.
    """

    def __init__(
        self, graph: HeteroData, cut: Cut, neighbours: int, rank: int, device: torch.device
    ) -> None:
        self.graph, self.plan, self.device = graph, Plan(cut=cut), device
        self.plan.sides = sorted(set(graph.node_types) - {"user", "item"})
        self.plan.phrases = {
            LIKES: "{} likes {}",
            POPULAR: "{1} is popular",
            TRENDING: "{1} is popular lately",
        }
        self.likes = matrix_of(graph, RATES)
        self.onward = thinned(scaled(self.likes, 0, 0.4), HUB)
        self.degree = degrees(self.likes)[1].clip(1)
        self.neighbours, self.rank = neighbours, min(rank, min(self.likes.shape) // 4)
        self.half_lives = () if cut == "random" else (0.1, 1.5, 6.0)
        likes, self.attributes = self.histories(by_time=cut != "random")
        self.own, self.state = {LIKES: likes}, {"degree": self.degree}
        self.state |= {f"ids.{kind}": _ids(graph[kind]) for kind in self.plan.sides}
        self.tables: dict[str, csr_array] = {}
        self._targets: dict[str, str] = {}
        self._factors: list[np.ndarray] = []
        self._features: list[np.ndarray] = []

    @property
    def weighings(self) -> list[tuple[dict[str, Any], str]]:
        """The ways to weigh a user's likes, each with the kind of evidence that it is."""
        names = filter(self.attributes.__contains__, ("rating", "weight"))
        by_age = [({"half_life": each}, "order") for each in self.half_lives]
        return [*by_age, *(({"by": name}, f"{name}s") for name in names)]

    def histories(self, by_time: bool) -> tuple[Csr, Arrays]:
        """Each user's likes, and their attributes."""
        events = self.graph[RATES]
        user, item = events.edge_index
        within = sort_stably(order_keys(self.graph) if by_time else item)[1]
        order = within[sort_stably(user[within])[1]].numpy()
        names = filter(events.__contains__, ("rating", "weight", "time"))
        likes = Csr(self.likes.indptr.astype(np.int64), item.numpy()[order])
        return likes, {name: events[name].numpy()[order] for name in names}

    def singular(self, matrix: csr_array, rank: int) -> tuple[np.ndarray, ...]:
        found = right_singular_vectors(matrix, max(rank, 1), self.device)
        return tuple(each.cpu().numpy() for each in found)

    def nearest_users(self) -> str:
        return self.best(self.send(self.start(LIKES), "fans"), self.neighbours)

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
        said = ", ".join(
            f"{key} {value}".replace("_", "-") for key, value in weighing.items() if value
        )
        name = f"{source} ({said})" if said else source
        return self._add(name, "start", source, nodes, kind=kind, **weighing)

    def send(self, source: str, table: str, kind: str = "") -> str:
        nodes = self._targets[table]
        return self._add(f"{source} > {table}", "send", source, nodes, operand=table, kind=kind)

    def gather(self, source: str, table: str, kind: str) -> str:
        return self._add(f"{source} < {table}", "gather", source, "item", operand=table, kind=kind)

    def project(self, source: str, factors: str, rank: int, kind: str) -> str:
        rank = padded(max(rank, 1))
        name, given = f"{source} > {factors} at rank {rank}", {"size": rank, "kind": kind}
        return self._add(name, "project", source, "item", operand=factors, **given)

    def best(self, source: str, size: int | None = None, power: int = 1) -> str:
        size = size or (self.neighbours + 1) // 2
        name = f"{source}, best {size}" + f" to the power {power}" * (power > 1)
        return self._add(name, "best", source, self.plan.step(source).nodes, size=size, power=power)

    def meet(self, source: str, other: str) -> str:
        nodes = self.plan.step(source).nodes
        return self._add(f"{source} and ({other})", "meet", source, nodes, operand=other)

    def finished(self) -> Arrays:
        tables = self.tables.values()
        lengths = np.concatenate([np.diff(each.indptr) for each in tables])
        self.plan.item_kinds += ["time"] * TREND_FEATURES * ("trends" in self.state)
        return (
            self.state
            | Histories(self.own, self.attributes).as_state()
            | {
                "plan": self.plan.packed(),
                "ptr": np.append(0, lengths.cumsum(dtype=np.int64)),
                "columns": np.concatenate([each.indices for each in tables], dtype=np.int32),
                "values": np.concatenate([each.data for each in tables], dtype=np.float32),
                "factors": np.hstack(self._factors),
                "item_features": np.stack(self._features, 1, dtype=np.float32),
                "most_nodes": np.array(max(max(each.shape) for each in tables)),
            }
        )

    def _add(self, name: str, operation: Any, source: str, nodes: str, **rest: Any) -> str:
        if all(step.name != name for step in self.plan.steps):
            step = Step(name=name, operation=operation, source=source, nodes=nodes, **rest)
            self.plan.steps.append(step)
        return name


def _ids(nodes: Any) -> np.ndarray:
    return Ids(nodes.get("raw_id", np.arange(nodes.num_nodes))).packed().copy()


def quoted(text: str) -> str:
    """A caller's text, fit to stand in a phrase."""
    return text.replace("{", "{{").replace("}", "}}")
