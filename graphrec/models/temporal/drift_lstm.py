from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import embedding, one_hot
from torch_geometric.data import HeteroData

from graphrec.data import RATES, Sizes
from graphrec.data.timeline import Timeline
from graphrec.models.base import Share, State
from graphrec.models.embedding import EmbeddingModel
from graphrec.models.fallback import recent_counts, rescaled
from graphrec.models.gradient import Batch
from graphrec.models.temporal.trend import Trend
from graphrec.models.timed import TemporalModel
from graphrec.nn import DriftEncoder, NeighbourConv
from graphrec.ops import Adjacency
from graphrec.ops.sorting import numbered, sort_stably
from graphrec.transforms import TimeWindows

_BIN_SHARE = 0.05
_NODES_AT_ONCE = 1 << 14


class DriftLSTM(TemporalModel, EmbeddingModel):
    r"""Long-term factors beside short-term interest, with an LSTM for users and one for items.

    .. math:: s_{uit} = h_u^\top h_i + U_u^\top V_i + b_i

    Each LSTM reads the bins strictly before the target's, and attends over the node's long-term
    factors; see :class:`graphrec.nn.DriftEncoder`. A batch's targets are neighbours in time.

    Args:
        steps: The bins in a window. With none, only the long-term term is left.
        user_days, item_days: The width of a bin. By default, the time in which the newest
            twentieth of the events happened.
        hidden: The width of the LSTMs.
        input_width: A bin's input is a rating-weighted sum of embeddings this wide, as published.
            With ``None`` it is the mean of the long-term factors and the number of events, and a
            user's recent items also add straight to their factors.
        trend: Whether :math:`b_i` follows the item's decaying counts, in place of a learnt
            number and ``popularity_weight``.
        shrinkage: The weight of each node's squared norm against the summed loss.
    """

    attends: ClassVar = True
    published: ClassVar = {
        "factors": 15,
        "hidden": 40,
        "input_width": 10,
        "user_days": 7.0,
        "item_days": 7.0,
        "trend": False,
        "popularity_weight": 0.0,
        "objective": "logistic",
        "learning_rate": 0.001,
        "network_rate": 1.0,
        "regularization": 1e-4,
        "shrinkage": 0.0,
        "averaging": 0.0,
        "max_steps": None,
    }

    epochs: PositiveInt = 100
    batch_size: PositiveInt = 256
    factors: PositiveInt = 32
    steps: NonNegativeInt = 4
    user_days: PositiveFloat | None = None
    item_days: PositiveFloat | None = None
    hidden: PositiveInt = 16
    input_width: PositiveInt | None = None
    trend: bool = True
    temperature: None = None
    initial_scale: PositiveFloat = 0.02
    learning_rate: PositiveFloat = 0.02
    network_rate: PositiveFloat = 0.1
    shrinkage: NonNegativeFloat = 8.0
    averaging: Share = 0.95
    max_steps: PositiveInt | None = 24
    wait: PositiveInt = 6

    def search_space(self) -> Mapping[str, Sequence[Any]]:
        return {**self.around("factors", "learning_rate", "shrinkage"), "steps": [1, 2, 4, 8]}

    def bytes_needed(self, sizes: Sizes, events: int) -> float:
        return super().bytes_needed(sizes, events) + 80 * events  # for the timeline and windows

    def build(self, sizes: Sizes) -> None:
        super().build(sizes)
        self.widths = nn.Buffer(torch.ones(2, dtype=torch.long))
        if self.trend:
            self.item_trend = Trend(sizes.users, sizes.items)
        else:
            self.bias = nn.Parameter(torch.zeros(sizes.items))
            self.popularity = nn.Buffer(torch.zeros(sizes.items))
        if self.input_width:
            self.inputs = nn.Parameter(0.01 * torch.randn(len(self.table), self.input_width))
        else:
            self.carry = nn.Parameter(torch.ones(self.steps))
        self.gather = NeighbourConv("sum" if self.input_width else "mean")
        shape = (self.input_width or self.factors + 1, self.hidden, self.factors * self.attends)
        self.encoders = nn.ModuleDict({side: DriftEncoder(*shape) for side in ("user", "item")})

    def prepare(self, graph: HeteroData) -> None:
        super().prepare(graph)
        self.timeline, self.time = Timeline.of(graph), graph[RATES].time
        for at, days in enumerate((self.user_days, self.item_days)):
            usual = self.timeline.duration_of_newest(_BIN_SHARE)
            self.widths[at] = usual if days is None else max(1, round(86_400 * days))
        if self.trend:  # it answers for strangers, so it is fitted alone, and first
            self.item_trend.solve(self.timeline)

    def batches(self, graph: HeteroData, rng: torch.Generator) -> Sequence[Tensor]:
        shuffled = super().batches(graph, rng)
        order = torch.cat(list(shuffled))
        order = order[sort_stably(self._bin_starts(self.time[order]))[1]]
        parts = order.tensor_split(len(shuffled))
        turns = torch.randperm(len(parts), generator=rng, device=rng.device)
        return [parts[at] for at in turns.tolist()]

    def loss(self, graph: HeteroData, batch: Batch) -> Tensor:
        self.moment = int(self._bin_starts(self.time[batch.edges].min()))
        return super().loss(graph, batch) + self.prior_loss(graph, self.shrinkage)

    def states(self, users: Tensor, items: Tensor, batch: Batch | None) -> State:
        return self._vectors(self.timeline.before(self.moment), self.moment, users, items)

    def states_at(self, timeline: Timeline, moment: int) -> State:
        users, items = (torch.arange(count, device=self.device) for count in self.sizes[:2])
        past = timeline.before(moment)
        state = self._vectors(past, moment, users, items)
        if self.trend:
            return state | {"newcomer": state["item"][:, -2].contiguous()}
        counts = recent_counts(past.item, past.time, len(items))
        return state | {"newcomer": rescaled(counts, len(users), partial(self.score, state))}

    def vectors(self, state: State, kind: str) -> Tensor:
        return state[kind][:, : self.factors]

    def _bin_starts(self, time: Tensor) -> Tensor:
        return time - (time - self.timeline.end) % self.widths.min()

    def _vectors(self, past: Timeline, moment: int, users: Tensor, items: Tensor) -> State:
        """An item's last two columns are its bias for new and for returning users."""
        state = {}
        sides = zip(
            ("user", "item"), (users, items), self.look_up(self.table, users, items), strict=True
        )
        for side, nodes, long_term in sides:
            state[side] = long_term
            if self.steps:
                bins = self._bins(past, moment, side, nodes)
                parts = zip(
                    bins.split(_NODES_AT_ONCE), long_term.split(_NODES_AT_ONCE), strict=True
                )
                short_term = torch.cat([self.encoders[side](*part) for part in parts])
                if side == "user" and not self.input_width:
                    long_term = long_term + (bins[..., :-1] * self.carry[:, None]).sum(1)
                state[side] = torch.cat([long_term, short_term], 1)
        kind = one_hot(past.active(self.sizes.users)[users].long(), 2)
        if self.trend:
            bias = self.item_trend(past, moment)
        else:
            bias = (self.popularity + self.bias)[:, None].expand(-1, 2)
        return {
            "user": torch.cat([state["user"], kind], 1),
            "item": torch.cat([state["item"], bias[items]], 1),
        }

    def _bins(self, timeline: Timeline, moment: int, side: str, nodes: Tensor) -> Tensor:
        """``[nodes, steps, width]``, by message passing over the window's edges into ``nodes``."""
        windows = TimeWindows(*self.widths.tolist(), self.steps)
        (source, target), step, rating = windows.window(timeline, moment, side)
        row = torch.searchsorted(nodes, target.contiguous()).clamp(max=len(nodes) - 1)
        slot, wanted = row * self.steps + step, nodes[row] == target
        slots, known = len(nodes) * self.steps, wanted & (source >= 0)
        senders, sender = numbered(source[known])
        edges = Adjacency(torch.stack([sender, slot[known]]), (len(senders), slots))
        rows = senders + self.sizes.users * (side == "user")
        if self.input_width:
            heard = self.gather((embedding(rows, self.inputs), None), edges, rating[known])
        else:
            counts = slot[wanted].bincount(minlength=slots).log1p()[:, None]
            heard = torch.cat([self.gather((embedding(rows, self.table), None), edges), counts], 1)
        return heard.view(len(nodes), self.steps, -1)
