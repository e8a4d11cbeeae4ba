"""Scores for users and items that a model was not trained on."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data import RATES
from graphrec.nn import views
from graphrec.ops.sizes import totals
from graphrec.ops.sorting import sort_stably

DAMPING = 5  # a bias counts this many more ratings at the mean
_SAMPLED_USERS = 32


def fallback_scores(model: Any, graph: HeteroData, state: dict[str, Tensor]) -> tuple[Tensor, ...]:
    """Known users' scores for an unknown item, an unknown user's for known items, and neither's.

    For ranking, an unknown user gets the model's ``"cold_start"`` state if it has one, or else
    recent popularity on the model's own scale. An unknown item comes last.
    """
    if model.task == "rating":
        return biases(graph)
    if "cold_start" in state:
        by_item, lowest = state["cold_start"], state["cold_start"].min().clamp(max=0)
    else:
        item, time = graph[RATES].edge_index[1], graph[RATES].get("time")
        if model.needs_time:
            _, item, time, _ = views.past(graph)[0]
        by_item = _rescaled(_recent_counts(item, time, model.sizes.items), model, state)
        lowest = by_item.min()
    return lowest.expand(model.sizes.users), by_item, lowest


def biases(graph: HeteroData) -> tuple[Tensor, ...]:
    """The mean rating, plus the damped bias of whichever side is known."""
    ends, rating = graph[RATES].edge_index, graph[RATES].rating.double()
    mean = rating.mean()
    bias = [rating.new_zeros(graph[kind].num_nodes) for kind in ("user", "item")]
    for side in 1, 0, 1, 0:
        residual = rating - mean - bias[1 - side][ends[1 - side]]
        summed = totals(ends[side], len(bias[side]), residual)
        bias[side] = summed / (totals(ends[side], len(summed)) + DAMPING)
    return mean + bias[0], mean + bias[1], mean


def _recent_counts(item: Tensor, time: Tensor | None, items: int) -> Tensor:
    """Each item's events. Where there are times, the newest quarter of them counts most."""
    if time is None or not len(time):
        return totals(item, items).double()
    time, order = sort_stably(time)
    counts = time.unique_consecutive(return_counts=True)[1]
    weight = 0.5 ** (4 * (len(time) - counts.cumsum(0)).double() / len(time))
    return totals(item[order], items, weight.repeat_interleave(counts, output_size=len(time)))


def _rescaled(counts: Tensor, model: Any, state: dict[str, Tensor]) -> Tensor:
    """The item with the n-th highest count gets the n-th highest score of a typical user."""
    (users, items, *_), device = model.sizes, counts.device
    sample = torch.linspace(0, users - 1, min(users, _SAMPLED_USERS), device=device).long()
    blocks = torch.arange(items, device=device).split(4096)
    scale = (
        torch.cat([model.score_all(state, sample, block) for block in blocks], 1)
        .sort()
        .values.mean(0)
    )
    # Many of a model's scores may be equal, and the order of popularity must survive that.
    spread = max(float(scale[-1] - scale[0]), float(scale.abs().max()), 1e-6)
    scale = scale + torch.linspace(0, spread * 1e-6 * min(items, 50_000), items, device=device)
    return scale[torch.searchsorted(counts.sort().values, counts)]
