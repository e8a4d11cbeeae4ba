from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, ClassVar

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import embedding, normalize, pad
from torch_geometric.data import HeteroData

from graphrec.data import RATES, Sizes, Task
from graphrec.data.timeline import Timeline
from graphrec.models.base import Model
from graphrec.models.export import as_factors
from graphrec.models.objectives import Batch, State, prior_loss
from graphrec.models.settings import Embeddings, Share
from graphrec.models.unread import Unread
from graphrec.nn import DriftEncoder, LightConv, NeighbourConv, NodeEmbeddings, Trend, views
from graphrec.ops import Adjacency, Rows
from graphrec.ops.sizes import at_once, narrowed, rows_needed, totals
from graphrec.serving import Scorer
from graphrec.serving.profiles import Profiles
from graphrec.transforms import TimeWindows

_BIN_SHARE = 0.05
_NODES_AT_ONCE = 1 << 14
_TASTE_WEIGHTS = (0.2, 0.3, 0.4, 0.6, 0.9, 1.3, 2.0)


class DriftLSTM(Model, settings=Embeddings):
    r"""Long-term factors beside user and item LSTMs for drifting interest (Liu, Ma and He).

    .. math:: s_{uit} = h_u^\top h_i + U_u^\top V_i + b_u + b_i

    Each LSTM reads the bins strictly before the target's, and attends over the node's long-term
    factors; see :class:`graphrec.nn.DriftEncoder`. A batch's targets are neighbours in time.
    ``DriftLSTM()`` smooths the items' embeddings over the earlier events to get :math:`U` and
    :math:`V`, and takes their cosine.

    Args:
        layers: The steps of that smoothing. With none, each user has an embedding, as published.
        dropout: The share of the earlier events that carry no message in a training step.
        taste_weight: After training, the two products are multiplied by this, since tastes tell
            less of the future than of the events learnt. By default it is chosen on validation
            data, and without any it is 0.6.
        steps: The bins in a window. With none, only the long-term term is left.
        user_days, item_days: The width of a bin. By default, the time in which the newest
            twentieth of the events happened.
        hidden: The width of the LSTMs.
        input_width: A bin's input is a rating-weighted sum of embeddings this wide, as published.
            With ``None`` it is the mean of the long-term factors and the number of events, and a
            user's recent items also add straight to their factors.
        trend: Whether :math:`b_i` follows the item's decaying counts, in place of a learnt
            number and ``popularity_weight``.
        user_bias: Whether :math:`b_u` is learnt. It helps a pointwise loss, and changes no order.
        shrinkage: The weight of each node's squared norm against the summed loss.

    Shapes: a graph in, whose ``moment`` is by default its end; ``"user"`` and ``"item"`` out, each
    ``[seeds, factors + hidden + 2]``, and one more with ``user_bias``.
    """

    needs_time = True
    batch_by = "time"
    attends: ClassVar = True
    published = {
        "layers": 0,
        "temperature": None,
        "taste_weight": 1.0,
        "initial_scale": 0.02,
        "factors": 15,
        "hidden": 40,
        "input_width": 10,
        "user_days": 7.0,
        "item_days": 7.0,
        "trend": False,
        "user_bias": True,
        "popularity_weight": 0.0,
        "objective": "logistic",
        "learning_rate": 0.001,
        "network_rate": 1.0,
        "regularization": 1e-4,
        "shrinkage": 0.0,
        "averaging": 0.0,
        "max_steps": None,
    }

    epochs = 100
    batch_size = 256
    layers: NonNegativeInt = 4
    dropout: Share = 0.4
    taste_weight: NonNegativeFloat | None = None
    steps: NonNegativeInt = 4
    user_days: PositiveFloat | None = None
    item_days: PositiveFloat | None = None
    hidden: PositiveInt = 16
    input_width: PositiveInt | None = None
    trend: bool = True
    user_bias: bool = False
    temperature: PositiveFloat | None = 0.3
    shared_negatives = 1024
    network_rate = 0.005
    shrinkage: NonNegativeFloat = 0.0
    averaging = 0.95
    max_steps = 24
    patience = 6

    def late_choices(self) -> Mapping[str, Sequence[Any]]:
        return {"taste_weight": _TASTE_WEIGHTS} if self.taste_weight is None else {}

    def search_space(self) -> dict[str, Sequence[Any]]:
        return {**self.around("factors", "learning_rate", "shrinkage"), "steps": [1, 2, 4, 8]}

    def unread(self, task: Task | None) -> Unread:
        yield from super().unread(task)
        yield "popularity_scale", "since its item bias is fixed in training"
        if self.trend:
            yield "popularity_weight", "with trend=True"
        if not self.layers:
            yield "dropout", "with layers=0"
        if not self.steps:
            yield "hidden input_width", "with steps=0"

    def build(self, sizes: Sizes) -> None:
        self.inputs = NodeEmbeddings(sizes.users, sizes.items, self.factors, self.initial_scale)
        self.widths = nn.Buffer(torch.ones(2, dtype=torch.long))
        if self.trend:
            self.item_trend = Trend(sizes.users, sizes.items)
        else:
            self.bias = nn.Parameter(torch.zeros(sizes.items))
            self.popularity = nn.Buffer(torch.zeros(sizes.items))
        if self.user_bias:
            self.user_offset = nn.Parameter(torch.zeros(sizes.users, 1))
        if self.input_width:
            self.bin_inputs = nn.Parameter(0.01 * torch.randn(sum(sizes[:2]), self.input_width))
        else:
            self.carry = nn.Parameter(torch.full((self.steps,), 0.3 if self.temperature else 1.0))
        self.smooth = LightConv(self.layers)
        self.gather = NeighbourConv("sum" if self.input_width else "mean")
        shape = (self.input_width or self.factors + 1, self.hidden, self.factors * self.attends)
        self.encoders = nn.ModuleDict({side: DriftEncoder(*shape) for side in ("user", "item")})

    def prepare(self, graph: HeteroData) -> None:
        timeline, time = views.timeline(graph), graph[RATES].time
        usual = timeline.duration_of_newest(_BIN_SHARE)
        for at, days in enumerate((self.user_days, self.item_days)):
            self.widths[at] = usual if days is None else max(1, round(86_400 * days))
        vars(self).pop("_windows", None)
        self.batch_key = time - (time - timeline.end) % self.widths.min()  # the start of its bin
        if self.trend:  # it answers for unknown users, so it is fitted alone, and first
            self.item_trend.solve(timeline)
        else:
            self.popularity.copy_(self.popularity_weight * views.log_popularity(graph))

    def forward(self, graph: HeteroData) -> State:
        past, moment = views.past(graph)
        users, items = views.seeds(graph, "user"), views.seeds(graph, "item")
        x = self.inputs(graph, with_users=not self.layers)
        if self.layers:
            x = self.smooth(x, self._both_ways(past, graph[RATES].get("shown")))
        long_term, item = map(self._direction, views.seed_rows(graph, x))
        offset = embedding(users, self.user_offset) if self.user_bias else None
        returns = past.active(self.sizes.users)[users]
        user = self._users(past, moment, users, long_term, offset, returns)
        if self.steps:
            short_term = self._read("item", self._bins(past, moment, "item", items), item)
            item = torch.cat([item, short_term], 1)
        if self.trend:
            bias = self.item_trend(past, moment)
        else:
            bias = (self.popularity + self.bias)[:, None].expand(-1, 2)
        item = torch.cat([pad(item, (0, int(self.user_bias)), value=1), bias[items]], 1)
        state = {"user": user, "item": item, "long_term": long_term}
        return state | {"cold_start": bias[:, 0]} if self.trend else state

    def fold_in(self, state: State, profiles: Profiles) -> State:
        """Given a newcomer's long-term factors, the LSTM reads their items as the newest bin."""
        long_term = self._direction(state["user"])
        items = Rows.of(profiles.items, long_term.device)
        owners, users = items.owners(), torch.arange(profiles.size, device=long_term.device)
        past = Timeline(owners, items.columns, 0 * owners, long_term.new_ones(len(owners)))
        offset = long_term.new_zeros(len(users), 1) if self.user_bias else None
        return {"user": self._users(past, 1, users, long_term, offset, items.lengths > 0)}

    def loss(self, graph: HeteroData, batch: Batch) -> Tensor:
        """A user with no past would teach nothing, so half of their batch joins the smoothing."""
        if self.layers:
            graph, (user, item) = copy(graph), graph[RATES].edge_index[:, batch.edges]
            is_shown = ~views.past(graph)[0].active(self.sizes.users)[user]
            is_shown[::2] = False
            graph[RATES].shown = torch.stack([user.where(is_shown, -1), item])
            batch = batch.select((~is_shown).nonzero().flatten())
        return super().loss(graph, batch) + prior_loss(self, graph, self.shrinkage)

    def export(self, graph: HeteroData) -> Scorer:
        return as_factors(self, graph, embedding=("", None, self.factors))

    @cached_property
    def _windows(self) -> TimeWindows:
        return TimeWindows(*self.widths.tolist(), self.steps)

    def _users(
        self,
        past: Timeline,
        moment: int,
        users: Tensor,
        long_term: Tensor,
        offset: Tensor | None,
        returns: Tensor,
    ) -> Tensor:
        taste, short_term = long_term, long_term[:, :0]
        if self.steps:
            bins = self._bins(past, moment, "user", users)
            short_term = self._read("user", bins, long_term)
            if not self.input_width:
                recent = self._direction(bins[..., :-1]) * self.carry[:, None]
                taste = self._direction(long_term + recent.sum(1))
        taste = torch.cat([taste / (self.temperature or 1), short_term], 1)
        if not self.training:
            taste = taste * self.chosen("taste_weight")
        # An item has one bias for new users and one for returning ones, and a user picks theirs.
        kind = torch.stack([~returns, returns], 1)
        return torch.cat([taste, kind] if offset is None else [taste, offset, kind], 1)

    def _direction(self, x: Tensor) -> Tensor:
        return normalize(x, dim=-1) if self.temperature else x

    def _both_ways(self, past: Timeline, shown: Tensor | None) -> Adjacency:
        """The events that carry messages, among users and then items."""
        user, item = past.user, past.item
        if shown is not None:
            user, item = torch.cat([user, shown[0]]), torch.cat([item, shown[1]])
        is_kept = user >= 0
        if self.training:
            is_kept &= torch.rand(len(is_kept), device=is_kept.device) >= self.dropout
        user, item, weight = narrowed(is_kept, user.clamp(min=0), item, is_kept.float())
        ends, nodes = torch.stack([user, self.sizes.users + item]), sum(self.sizes[:2])
        return Adjacency.of_indices(
            ends.flatten(), ends.flip(0).flatten(), (nodes, nodes), weight.repeat(2)
        )

    def _read(self, side: str, bins: Tensor, long_term: Tensor) -> Tensor:
        """The last state of a side's LSTM."""
        size = at_once(_NODES_AT_ONCE, bins.device)
        parts = zip(bins.split(size), long_term.split(size), strict=True)
        return torch.cat([self.encoders[side](*part) for part in parts])

    def _bins(self, timeline: Timeline, moment: int, side: str, nodes: Tensor) -> Tensor:
        """``[nodes, steps, width]``, by message passing over the window's edges into ``nodes``."""
        (source, target), step, rating = self._windows.window(timeline, moment, side)
        row = torch.searchsorted(nodes, target.contiguous()).clamp(max=len(nodes) - 1)
        slot, wanted, slots = row * self.steps + step, nodes[row] == target, len(nodes) * self.steps
        known = wanted & (source >= 0)
        weight = known * (rating if self.input_width else 1.0)
        source, into, weight = narrowed(known, source.clamp(min=0), slot, weight)
        senders, sender = rows_needed(source)
        edges = Adjacency.of_indices(sender, into, (len(senders), slots), weight)
        table = self.bin_inputs if self.input_width else self.inputs.table
        x = embedding(senders + self.sizes.users * (side == "user"), table)
        inputs = self.gather((x, None), edges)
        if not self.input_width:
            inputs = torch.cat([inputs, totals(slot, slots, wanted.float()).log1p()[:, None]], 1)
        return inputs.view(len(nodes), self.steps, -1)
