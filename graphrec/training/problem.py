"""What one run of training sees: a graph to learn from, and held-out data to be judged on."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch_geometric.data import HeteroData

from graphrec.data import RATES, Task
from graphrec.data.events import merge_repeats, restrict
from graphrec.data.likes import select_likes
from graphrec.errors import InputError
from graphrec.evaluation.ranking import RankingProtocol
from graphrec.evaluation.rating import RatingProtocol
from graphrec.models import Model, State
from graphrec.serving import Catalogue, Scorer

# Validation ranks for a fixed sample of users, as many as this many dot products allow.
_VALIDATION_BUDGET, _FEWEST_USERS, _MOST_USERS = 10**9, 1000, 10_000


@dataclass(frozen=True)
class Validation:
    """RMSE for ratings, and NDCG@10 for ranking."""

    metric: str
    protocol: Callable[[Scorer], dict[str, float]]

    def __call__(self, scorer: Scorer) -> float:
        return self.protocol(scorer)[self.metric]

    def merit(self, figure: float) -> float:
        """The figure, signed so that more is better."""
        return -figure if self.metric == "rmse" else figure


@dataclass(frozen=True)
class Problem:
    """The training edges that a model reads, among the nodes that they touch and no others.

    Leaving out untouched nodes means that held-out ids cannot change even the size of a table.
    """

    task: Task
    graph: HeteroData
    validation: Validation | None

    @classmethod
    def pose(
        cls,
        model: Model,
        task: Task,
        min_rating: float | None,
        train: HeteroData,
        valid: HeteroData | None,
    ) -> "Problem":
        graph = merge_repeats(train)
        if task == "ranking":
            graph = select_likes(graph, min_rating)
        if not graph[RATES].num_edges:
            raise InputError("the training data has no like to learn from; is min_rating too high?")
        graph = restrict(graph, {RATES, *model.needs, *model.uses})
        if valid is None:
            return cls(task, graph, None)
        catalogue, valid = Catalogue.of(graph, train), merge_repeats(valid)
        if task == "rating":
            return cls(task, graph, Validation("rmse", RatingProtocol(catalogue, valid, ["rmse"])))
        likes = select_likes(valid, min_rating)
        affordable = _VALIDATION_BUDGET // (model.pair_cost * graph["item"].num_nodes)
        users = min(max(affordable, _FEWEST_USERS), _MOST_USERS)
        protocol = RankingProtocol(catalogue, likes, [("ndcg", 10)], most_users=users)
        return cls(task, graph, Validation("ndcg@10", protocol))

    @torch.no_grad()
    def scorer(self, model: Model, graph: HeteroData) -> Scorer:
        """The model as it stands, ready to score. ``graph`` is the transformed one."""
        state: State = {name: part.detach() for name, part in model.eval().encode(graph).items()}
        bounds = None
        if self.task == "rating":
            bounds = (float(graph[RATES].rating.min()), float(graph[RATES].rating.max()))
        return Scorer(model, state, model.fallback(graph, state).cpu(), bounds)
