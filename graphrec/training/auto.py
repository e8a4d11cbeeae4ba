"""The candidates of ``fit("auto")``: those that suit the graph, as far as a budget goes.

Costs are estimated from sizes, in seconds on one core, and never read from a clock. So the same
graph gets the same plan on any machine.
"""

from collections.abc import Iterator
from typing import NamedTuple

from torch_geometric.data import HeteroData

from graphrec import models
from graphrec.data import RATES, RELATES, TRUSTS, Task, edges
from graphrec.data.events import has_order
from graphrec.data.schema import SIDE_TABLES
from graphrec.data.splits import cut_between, usual_cut
from graphrec.models import Blend, Model
from graphrec.serving import Scorer
from graphrec.serving.record import Choice, Trial, Verdict

_BUDGETS = {"rating": 420.0, "ranking": 60.0}  # for ranking, beside PathRanker


class Plan(NamedTuple):
    blend: Blend
    left_out: list[Trial]
    side_information: list[str]

    @classmethod
    def of(cls, graph: HeteroData, task: Task, valid: HeteroData | None = None) -> "Plan":
        is_timed = (usual_cut(graph) if valid is None else cut_between(graph, valid)) == "time"
        members, left_out, spent = list[Model](), [], 0.0
        for model, seconds in _candidates(graph, task, is_timed):
            if members and spent + seconds > _BUDGETS[task]:
                left_out.append(Trial(model=repr(model), note="not tried: too slow at this size"))
            else:
                members.append(model)
                spent += seconds
        sides = [name for kind, name in SIDE_TABLES.items() if edges(graph, kind).numel()]
        sides += ["time"] * has_order(graph)
        return cls(Blend(members=tuple(members)), left_out, sides)

    def report(self, choice: Choice | None, scorer: Scorer) -> Choice:
        """``choice``, with what was not tried."""
        if choice is None:
            only = Trial(model=str(scorer.model), weight=1, note="not compared with any other")
            found = worth.verdicts() if (worth := scorer.worth()) else {}
            choice = Choice(metric="", figure=None, trials=[only], verdicts=found)
        verdicts = {name: choice.verdicts.get(name, Verdict()) for name in self.side_information}
        trials = choice.trials + self.left_out
        return choice.model_copy(update={"trials": trials, "verdicts": verdicts})


def _candidates(graph: HeteroData, task: Task, is_timed: bool) -> Iterator[tuple[Model, float]]:
    """In order of worth. The first is always tried."""
    user, item = graph[RATES].edge_index
    degrees = sorted((end.bincount() for end in (user, item)), key=lambda x: int(x.count_nonzero()))
    side, other = (int(each.count_nonzero()) for each in degrees)
    events, nodes = len(user), side + other
    ties, facts = (edges(graph, kind).shape[1] for kind in (TRUSTS, RELATES))
    light = 50 * (1.5e-6 * events + 2.5e-5 * nodes)
    knowing = 1.5 * light + 4e-3 * graph["item"].num_nodes + 3e-4 * facts

    if task == "rating":
        for factors, cost in (10, 1), (32, 4):
            seconds = cost * (1.2e-5 * events + 1.5e-4 * nodes)
            yield models.ARMF(factors=factors), seconds
            if ties:
                yield models.CUNE(factors=factors, bilinear=True), seconds
        if facts:
            yield models.KGCMC(), 4 * knowing
            yield models.GCMC(), 6 * light
        return

    yield models.PathRanker(), 0
    yield models.IALS(), 1.2e-6 * events + 1.2e-5 * nodes
    if ties:
        yield models.MAGN(factors=64, epochs=18), light + 2e-4 * ties
    if facts:
        yield models.GCMC(), 1.5 * light
    if is_timed:
        yield models.RecentPop(), 2e-6 * events
        yield models.DriftLSTM(), 6e-4 * events + 2e-4 * nodes
    yield models.EASE(), 4 * (2e-11 * side**3 + 5e-9 * float(degrees[1].double().square().sum()))
    if not (ties or facts):
        yield models.LightGCN(factors=64), light
