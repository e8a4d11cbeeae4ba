"""What one run of training sees: a graph to learn from, and held-out data to be judged on."""

from dataclasses import dataclass
from typing import Any

from torch_geometric.data import HeteroData

from graphrec.data import RATES, Task
from graphrec.data.events import merge_repeats, restrict, with_ties_broken
from graphrec.data.likes import select_likes
from graphrec.data.splits import cut_between
from graphrec.errors import InputError
from graphrec.evaluation.ranking import RankingProtocol
from graphrec.evaluation.rating import RatingProtocol
from graphrec.models import Blend, Model
from graphrec.serving import Scorer
from graphrec.training.packaging import catalogue_of

# Validation ranks for a fixed sample of users, as many as this many dot products allow.
_VALIDATION_BUDGET, _FEWEST_USERS, _MOST_USERS = 10**9, 1000, 10_000


@dataclass(frozen=True)
class Validation:
    """RMSE for ratings, and NDCG@10 for ranking."""

    metric: str
    protocol: Any  # of ratings or of ranking

    def __call__(self, scorer: Scorer) -> float:
        return self.protocol(scorer)[self.metric]

    def quality(self, figure: float) -> float:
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
    def of(
        cls,
        model: Model,
        task: Task,
        min_rating: float | None,
        train: HeteroData,
        valid: HeteroData | None,
        seed: int = 0,
    ) -> "Problem":
        graph = merge_repeats(train)
        if task == "ranking":
            graph = select_likes(graph, min_rating, keeps_rest=model.uses_any)
        if not graph[RATES].num_edges:
            raise InputError("the training data has no like to learn from; is min_rating too high?")
        read = graph.edge_types if model.uses_any else {RATES, *model.needs, *model.uses}
        graph = restrict(graph, read)
        if model.uses_any or model.needs_time:
            graph = with_ties_broken(graph, seed)
        if valid is None:
            return cls(task, graph, None)
        if model.uses_any:
            graph.cut = cut_between(train, valid)
        catalogue, valid = catalogue_of(graph, train), merge_repeats(valid)
        if task == "rating":
            return cls(task, graph, Validation("rmse", RatingProtocol(catalogue, valid, ["rmse"])))
        likes = select_likes(valid, min_rating)
        affordable = _VALIDATION_BUDGET // (_pair_cost(model) * graph["item"].num_nodes)
        users = min(max(affordable, _FEWEST_USERS), _MOST_USERS)
        protocol = RankingProtocol(catalogue, likes, [("ndcg", 10)], most_users=users)
        return cls(task, graph, Validation("ndcg@10", protocol))


def _pair_cost(model: Model) -> int:
    """Roughly the time to score a pair, in dot products. A blend is validated only once."""
    if isinstance(model, Blend):
        return max(map(_pair_cost, model.members)) // 4 + 1
    return 1 if model.is_dot_product else 40
