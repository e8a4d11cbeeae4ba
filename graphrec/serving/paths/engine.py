"""A state's paths as the kernels take them, and the requests that those answer."""

from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphrec.ops.csr import Csr
from graphrec.ops.paths.layout import (
    INPUTS_A_PATH,
    OPERATIONS,
    Items,
    Network,
    Program,
    Workspace,
)
from graphrec.ops.threads import spread
from graphrec.serving.paths.histories import Histories, signals
from graphrec.serving.paths.plan import Plan
from graphrec.serving.trained_model import Arrays

_NANOSECONDS_A_USER = 100_000
_NOTHING = np.zeros(0, np.int64)


class Served(NamedTuple):
    items: np.ndarray  # [users, slots], in no order, and -1 in an empty slot
    scores: np.ndarray
    answers: np.ndarray  # the scores that were asked for
    inputs: np.ndarray  # [users, candidates, inputs]
    context: np.ndarray


class Engine:
    """Any number of threads may call it at once."""

    def __init__(self, state: Arrays, candidates: int) -> None:
        self.state, self.candidates, self.plan = state, candidates, Plan.unpacked(state["plan"])
        self.network = Network(*(state[f"ranker.{name}"] for name in Network._fields))
        self._idle: list[Workspace] = []

    def best(self, histories: Histories, exclude: Csr | None) -> Served:
        """The items that the ranker scores, which come before all others."""
        return self._serve(histories, exclude)

    def pairs(self, histories: Histories, items: Csr) -> np.ndarray:
        """The score of each entry in each user's row."""
        ranges, offsets = np.stack([items.ptr[:-1], items.ptr[1:]]), np.zeros(histories.size, int)
        asked = ranges, items.columns, offsets
        return self._serve(histories, asked=asked, answers=len(items.columns)).answers

    def tile(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        users = histories.size
        asked = np.repeat([[0], [len(items)]], users, 1), items, len(items) * np.arange(users)
        answers = self._serve(histories, asked=asked, answers=users * len(items)).answers
        return answers.reshape(users, len(items))

    def inputs(self, histories: Histories) -> Served:
        """The candidates and what the ranker would read of them, with their first-stage scores."""
        served = self._serve(histories, describes=True)
        items, scores = (each[:, : self.candidates] for each in served[:2])
        return served._replace(items=items, scores=scores)

    def trace(self, history: Histories) -> Workspace:
        """The messages, chosen items and inputs of one user's request."""
        own = copy(self)
        own._idle = [work := self._workspace()]
        chosen = own.best(history, None).items[0]
        return work._replace(chosen=np.append(-1, chosen))

    @cached_property
    def program(self) -> Program:
        plan, state = self.plan, self.state
        number = {step.name: at for at, step in enumerate(plan.steps)}
        path = {step.name: at for at, step in enumerate(plan.paths)}
        rows = []
        for step in plan.steps:
            source = plan.starts.index(step) if step.operation == "start" else number[step.source]
            operands = {
                "project": plan.factors.get(step.operand),
                "meet": (number.get(step.operand), 0),
                "best": (step.power, 0),
            }.get(step.operation, (plan.rows.get(step.operand, 0), 0))
            operation, on_items = OPERATIONS.index(step.operation), step.nodes == "item"
            rows.append((operation, source, operands, step.size, on_items, path.get(step.name, -1)))
        columns = [np.array(each, np.int64) for each in zip(*rows, strict=True)]
        proposal = np.append(state["proposal"], np.float32(0))[columns[-1]]
        tables = state["ptr"], state["columns"].view(np.uint32), state["values"], state["factors"]
        return Program(*columns, proposal, *tables)  # type: ignore[call-arg]

    @cached_property
    def items(self) -> Items:
        features = item_features(self.state)
        prior = np.exp((features @ self.state["prior"]).clip(-20, 20))
        return Items(features, prior, self.state["popularity"])

    def _serve(
        self,
        histories: Histories,
        exclude: Csr | None = None,
        asked: tuple[np.ndarray, ...] | None = None,
        answers: int = 0,
        describes: bool = False,
    ) -> Served:
        from graphrec.ops.paths.ranking import serve  # and numba, which loading need not wait for

        users, (inputs, _) = histories.size, self.network.hidden.shape
        out = Served(
            np.full((users, 2 * self.candidates), -1),
            np.full((users, 2 * self.candidates), -np.inf, np.float32),
            np.empty(answers, np.float32),
            np.zeros((users * describes, self.candidates, inputs), np.float32),
            np.zeros((users * describes, context_count(self.plan)), np.float32),
        )
        exclude = exclude or Csr(np.zeros(users + 1, np.int64), _NOTHING)
        asked = asked or (np.zeros((2, users), np.int64), _NOTHING, _NOTHING)
        fixed = self.program, self.items, self.network, signals(self.plan, self.state, histories)
        request = [tuple(np.ascontiguousarray(x, np.int64) for x in y) for y in (exclude, asked)]

        def task(start: int, stop: int) -> None:
            try:
                work = self._idle.pop()
            except IndexError:
                work = self._workspace()
            serve(*fixed, work, *request, tuple(out), start, stop)
            self._idle.append(work)

        spread(task, users, _NANOSECONDS_A_USER)
        return out

    def _workspace(self) -> Workspace:
        """Most of it is never touched, and so takes no memory."""
        steps, items = len(self.plan.steps) + 1, len(self.state["degree"])
        nodes, slots = int(self.state["most_nodes"]) + 1, 2 * self.candidates + 17
        return Workspace(
            np.empty((steps, nodes), np.uint32),
            np.empty((steps, nodes), np.float32),
            np.empty((steps, nodes), np.float32),
            np.zeros(steps, np.int64),
            np.zeros((nodes, 2), np.float32),
            np.zeros(items, np.float32),
            np.zeros(items, np.int32),
            np.empty(items + 1, np.uint32),
            np.zeros(slots, np.uint32),
            np.zeros((len(self.network.hidden), slots), np.float32),
            np.zeros(context_count(self.plan), np.float32),
            np.zeros(slots, np.float32),
        )


def item_features(state: Arrays) -> np.ndarray:
    features = state["item_features"]
    return np.hstack([features, state["trends"]]) if "trends" in state else features


def context_count(plan: Plan) -> int:
    return len(plan.paths) + len(plan.item_kinds) + 1


def input_count(plan: Plan) -> int:
    return INPUTS_A_PATH * len(plan.paths) + len(plan.item_kinds)
