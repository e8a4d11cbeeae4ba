"""The walks through the graph that a score rests on, and each one's share."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from graphrec.ops.csr import Csr
from graphrec.ops.paths.layout import INPUTS_A_PATH, Workspace
from graphrec.serving.paths.engine import Engine
from graphrec.serving.paths.histories import Histories
from graphrec.serving.paths.plan import Step
from graphrec.tables.ids import Ids

type Namer = Callable[[str, int], Any]  # the raw id of a user or an item

_WALKS_A_PATH = 20
_POINTS = (np.arange(32) + 0.5) / 32


class Walk(NamedTuple):
    kind: str
    share: float
    path: str


def find_walks(engine: Engine, history: Histories, user: int, item: int, name: Namer) -> list[Walk]:
    """Those that raise the score, the greatest first. With the many small ones they sum to 1."""
    tracer, found = _Tracer(engine, engine.trace(history), user, name), Counter[tuple[str, str]]()
    unlisted = 0.0
    for path, effect in zip(engine.plan.paths, tracer.effects(item), strict=True):
        senders, messages = tracer.messages(path, item)
        if not effect or not messages.sum():
            continue
        parts = (messages * np.sign(messages.sum())).clip(0)
        parts *= effect / parts.sum()
        order = np.argsort(-abs(parts), kind="stable")
        unlisted += max(parts[order[_WALKS_A_PATH:]].sum(), 0)
        for at in order[:_WALKS_A_PATH]:
            found[path.kind, "; ".join(tracer.phrases(path, senders[at], item))] += parts[at]
    total = (found := +found).total() + unlisted
    return [Walk(kind, float(x / total), text) for (kind, text), x in found.most_common()]


class _Tracer:
    """Goes backwards through the messages that one request has left in a workspace."""

    def __init__(self, engine: Engine, work: Workspace, user: int, name: Namer) -> None:
        self.engine, self.work, self.user, self.namer = engine, work, user, name
        self.plan, self.state = engine.plan, engine.state
        self.arrived = {
            step.name: (work.nodes[at, :count].astype(np.int64), work.sums[at, :count])
            for at, (step, count) in enumerate(zip(self.plan.steps, work.counts, strict=False))
        }
        self._sent: dict[str, tuple[np.ndarray, ...]] = {}
        self._side_ids = {x: Ids.unpacked(self.state[f"ids.{x}"]).raw for x in self.plan.sides}

    def effects(self, item: int) -> np.ndarray:
        """What each path adds to the score, as all grow from nothing (integrated gradients)."""
        slots, paths = np.flatnonzero(self.work.chosen == item), self.plan.paths
        if not len(slots):  # only the first stage has scored it
            sums = [self.arrived[path.name] for path in paths]
            shares = [x[nodes == item].sum() / x.max(initial=1e-30) for nodes, x in sums]
            return self.state["proposal"] * shares
        network, x = self.engine.network, self.work.inputs[:, slots[0]]
        grown = np.arange(len(x)) < INPUTS_A_PATH * len(paths)
        bias = np.append(self.work.context, 1) @ network.context
        is_active = np.where(grown, _POINTS[:, None] * x, x) @ network.hidden + bias > 0
        slopes = network.linear + network.hidden @ (is_active.mean(0) * network.output)
        return (slopes * x)[grown].reshape(len(paths), -1).sum(1)

    def messages(self, step: Step, node: int) -> tuple[np.ndarray, np.ndarray]:
        """Who sent what to a node in this step. A start's sender is the user."""
        if step.operation == "start":
            nodes, values = self.arrived[step.name]
            return np.array([self.user]), values[nodes == node].astype(float)
        nodes, values = self.arrived[step.source]
        if step.operation == "project":
            left, right = (slice(x, x + step.size) for x in self.plan.factors[step.operand])
            factors = self.state["factors"]
            return nodes, values * (factors[nodes, left] @ factors[node, right]).astype(float)
        if step.operation == "gather":
            _, senders, weights = self._rows(step, np.array([node]))
            _, ours, theirs = np.intersect1d(nodes, senders, return_indices=True)
            return nodes[ours], values[ours] * weights[theirs].astype(float)
        if step.name not in self._sent:
            row, receivers, weights = self._rows(step, nodes)
            self._sent[step.name] = receivers, nodes[row], values[row] * weights.astype(float)
        receivers, senders, messages = self._sent[step.name]
        return senders[receivers == node], messages[receivers == node]

    def phrases(self, step: Step, sender: int, node: int) -> Iterator[str]:
        """From the user to a node, by the strongest message at each earlier step."""
        if step.operation == "start":
            ends = self._name("user", self.user), self._name(step.nodes, node)
            yield self.plan.phrases[step.source].format(*ends)
            return
        earlier = self.plan.step(step.source)
        while earlier.operation in ("best", "meet"):
            earlier = self.plan.step(earlier.source)
        if (earlier.nodes, sender) != ("user", self.user):  # a walk back to the user says nothing
            senders, messages = self.messages(earlier, sender)
            yield from self.phrases(earlier, senders[messages.argmax()], sender)
        ends = self._name(earlier.nodes, sender), self._name(step.nodes, node)
        yield self.plan.phrases[step.operand].format(
            *ends[:: -1 if step.operation == "gather" else 1]
        )

    def _rows(self, step: Step, nodes: np.ndarray) -> tuple[np.ndarray, ...]:
        columns = self.state["columns"]
        rows = Csr(self.state["ptr"], columns).locate(self.plan.rows[step.operand] + nodes)
        return rows.owners(), columns[rows.columns], self.state["values"][rows.columns]

    def _name(self, kind: str, node: int) -> Any:
        if kind in ("user", "item"):
            return self.namer(kind, node)
        for ids in [self._side_ids[kind]] if kind else self._side_ids.values():
            if node < len(ids):
                return ids[node]
            node -= len(ids)
