from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import Field, PositiveFloat
from torch_geometric.data import HeteroData

from graphrec.data import Task
from graphrec.models.base import Model
from graphrec.models.export import as_factors
from graphrec.models.objectives import State
from graphrec.models.unread import Unread
from graphrec.nn import views
from graphrec.serving import Scorer


class RecentPop(Model):
    r"""Every user gets the items with the most likes, where a like halves with each half-life.

    .. math:: s_{it} = \sum_{t_e < t} 2^{-(t - t_e) / half\_life}

    Args:
        memory: The half-life is the time in which this share of the events, the newest, happened.
            By default it is chosen on validation data.
        half_life: In days, in place of ``memory``.

    Shapes: a graph in; ``"user"`` and ``"item"`` out, each with one column.
    """

    needs_time = True

    memory: Annotated[float, Field(gt=0, le=1)] | None = None
    half_life: PositiveFloat | None = None

    def choices(self) -> Mapping[str, Sequence[Any]]:
        if self.memory or self.half_life:
            return {}
        return {"memory": [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0]}

    def unread(self, task: Task | None) -> Unread:
        yield from super().unread(task)
        if self.half_life:
            yield "memory", "beside half_life"

    def forward(self, graph: HeteroData) -> State:
        past, _ = views.past(graph)
        counts = past.rating.new_zeros(self.sizes.items)
        if len(past.time):
            seconds = 86_400 * (self.half_life or 0) or past.duration_of_newest(self.memory or 1)
            # Waiting shrinks every count alike, and in the end below what a float can hold.
            counts = past.decayed_counts(past.end, seconds, self.sizes.items)
        user = counts.new_ones(self.sizes.users, 1)
        return {"user": user, "item": counts[:, None], "cold_start": counts}

    def export(self, graph: HeteroData) -> Scorer:
        return as_factors(self, graph, embedding=None)
