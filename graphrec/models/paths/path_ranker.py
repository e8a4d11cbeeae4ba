from collections.abc import Sequence
from copy import copy
from itertools import islice
from typing import Any, Literal

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn.functional import pad
from torch_geometric.data import HeteroData

from graphrec.data import IS, RATES, RELATES, TRUSTS, Sizes
from graphrec.data.events import has_order
from graphrec.data.splits import Cut, usual_cut
from graphrec.errors import InputError
from graphrec.models.base import Model
from graphrec.models.export import as_arrays, trained_model
from graphrec.models.objectives import State
from graphrec.models.paths import definition
from graphrec.models.paths.cold_start import best_memory
from graphrec.models.paths.derive import derive
from graphrec.models.paths.examples import Examples
from graphrec.models.paths.hiding import folds
from graphrec.models.paths.learning import learn_mixture, learn_ranker
from graphrec.nn import ListRanker, PathConv, PathMixture
from graphrec.nn.list_ranker import take_sizes
from graphrec.ops.paths.layout import INPUTS_A_PATH
from graphrec.serving import Scorer
from graphrec.serving.paths.engine import Engine, context_count, input_count
from graphrec.serving.paths.plan import Plan
from graphrec.serving.scorers import RankedPathScorer
from graphrec.serving.trained_model import Arrays

_FEWEST_FOLDS, _FOLD_BUDGET = 3, 4_000_000  # of edges, in all the folds' tables together
_WIDE_LISTS = 1000  # from which the first stage learns, each with three times the candidates


class PathRanker(Model):
    r"""Messages go from a user along every kind of path, and a small network ranks what arrives.

    .. math:: x^{(p)}_u = r_u T_{p_1} \cdots T_{p_n}, \quad s_{ui} = f(x^{(1)}_{ui}, \dots)

    :math:`r_u` is the user's own edges, and each :math:`T` is a sparse table made from the graph's
    edge types: items with the same fans, friends, shared facts, what comes next. No user or item
    has a weight of its own. A learnt mixture of the paths proposes candidates, and :math:`f` ranks
    them. Both learn from hidden edges, whose features come from tables that never saw them.

    Args:
        hold_out: Which edges are hidden: the newest (``"time"``), each user's ``"last"``, or
            ``"random"`` ones. By default as ``valid`` was divided from the training data, and
            without it as :func:`graphrec.split` would divide.
        candidates: How many items the network ranks for a user. The others follow in the order
            of the first stage.
        neighbours: The entries in a row of a table, and the number of nearest users.
        rank: The most singular vectors of the likes.
        hidden: The network's hidden units.
        lists: The most lists of candidates to learn from. A small graph gives several for a user.
        walks: Also follow VDWalk's similar friends, who are found again for each set of hidden
            edges. On the public sets that costs time and gains nothing.

    Shapes: a graph in; the tables, each user's edges and the two stages' weights out.
    """

    uses = (TRUSTS, RELATES, IS)
    uses_any = True

    hold_out: Literal["time", "last", "random"] | None = None
    candidates: PositiveInt = 200
    neighbours: PositiveInt = 100
    rank: PositiveInt = 256
    hidden: PositiveInt = 64
    lists: PositiveInt = 30_000
    walks: bool = False

    @property
    def cut(self) -> Cut:
        return self.hold_out or "random"

    def search_space(self) -> dict[str, Sequence[Any]]:
        return self.around("candidates", "neighbours", "rank", "hidden")

    def build(self, sizes: Sizes) -> None:
        # The graph's edge types decide the sizes.
        self.conv, self.mixture, self.ranker = PathConv(), PathMixture(0, 0), ListRanker(0, 0, 0)
        self.worth: Tensor = nn.Buffer(torch.zeros(0, 2))
        self.memory = nn.Buffer(torch.tensor(0))
        self.register_load_state_dict_pre_hook(take_sizes)

    def prepare(self, graph: HeteroData) -> None:
        graph, cut = copy(graph).cpu(), self.hold_out
        if cut is None:
            cut = getattr(graph, "cut", usual_cut(graph))
            if cut == "time" and not any(folds(graph, cut, np.random.default_rng(0))):
                cut = "random"  # such as with one time for all
        elif cut == "time" and "time" not in graph[RATES]:
            raise InputError("hold_out='time' needs a time column")
        elif cut == "last" and not has_order(graph):
            raise InputError("hold_out='last' needs a time column or ordered=True")
        vars(self)["hold_out"] = cut

    def sweep(self, graph: HeteroData, rng: torch.Generator) -> None:
        device, parts, left = graph[RATES].edge_index.device, list[Examples](), self.lists
        seed = int(torch.randint(2**62, (), generator=rng, device=rng.device))
        draws = np.random.default_rng(seed)
        graph = copy(graph).cpu()
        if self.hold_out == "time":
            self.memory.fill_(best_memory(graph))
        most = max(_FEWEST_FOLDS, _FOLD_BUDGET // (graph.num_edges + 4 * graph.num_nodes))
        for fold in islice(folds(graph, self.cut, draws), most):
            tables = self._tables(fold.graph, device)
            plan = Plan.unpacked(tables["plan"])
            if not parts:
                wide = Engine(tables | as_arrays(self._weights(plan)), 3 * self.candidates)
                examples = Examples.of(wide, fold, _WIDE_LISTS, draws)
                learn_mixture(self.mixture, plan, examples.to(device))
            engine = Engine(tables | as_arrays(self._weights(plan)), self.candidates)
            parts.append(Examples.of(engine, fold, left, draws))
            if (left := left - parts[-1].size) < self.lists // 4:  # too few for another fold
                break
        if left < self.lists:
            examples, parts = Examples.joined(parts).to(device), []
            self.worth = learn_ranker(self.ranker, plan, examples)

    def forward(self, graph: HeteroData) -> State:
        device = graph[RATES].edge_index.device
        tables = self._tables(copy(graph).cpu(), device)
        state = {name: torch.from_numpy(each).to(device) for name, each in tables.items()}
        return state | self._weights(Plan.unpacked(tables["plan"]))

    def score_all(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        return definition.all_scores(self, state, users)[:, items]

    def score(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        distinct, row = users.unique(return_inverse=True)
        return definition.all_scores(self, state, distinct)[row, items]

    def export(self, graph: HeteroData) -> Scorer:
        device = graph[RATES].edge_index.device
        state = self._tables(copy(graph).cpu(), device)
        state |= as_arrays(self._weights(Plan.unpacked(state["plan"])))
        tile = max(1, min(256, (1 << 24) // self.sizes.items)), self.sizes.items
        model = trained_model(self, device)
        return RankedPathScorer.of(model=model, state=state, tile_shape=tile)

    def _tables(self, graph: HeteroData, device: torch.device) -> Arrays:
        tables = derive(graph, self.cut, self.neighbours, self.rank, device, self.walks)
        if not len(self.ranker.linear):
            self._start(Plan.unpacked(tables["plan"]), device)
        return tables

    def _start(self, plan: Plan, device: torch.device) -> None:
        """Untrained, both stages add up the paths that propose."""
        proposes = torch.tensor([plan.proposes(path) for path in plan.paths])
        self.mixture = PathMixture(int(proposes.sum()), len(plan.item_kinds))
        self.ranker = ListRanker(input_count(plan), context_count(plan), self.hidden)
        self.ranker.linear.data[INPUTS_A_PATH * proposes.nonzero()] = 4 / proposes.sum()
        self.worth = torch.zeros(len(plan.kinds), 2)
        self.to(device)

    def _weights(self, plan: Plan) -> State:
        if input_count(plan) != len(self.ranker.linear):
            raise InputError("the graph's edge types are not those that the model was made for")
        proposing = [at for at, path in enumerate(plan.paths) if plan.proposes(path)]
        proposal = self.worth.new_zeros(len(plan.paths))
        proposal[proposing] = self.mixture.weights
        weights: State = {f"ranker.{name}": each for name, each in self.ranker.named_parameters()}
        for name in "ranker.hidden", "ranker.context", "ranker.output":  # a kernel takes four units
            weights[name] = pad(weights[name], (0, -self.hidden % 4))
        stages = weights | {"proposal": proposal, "prior": self.mixture.prior, "worth": self.worth}
        stages["memory"] = self.memory
        return {name: each.detach().clone() for name, each in stages.items()}
