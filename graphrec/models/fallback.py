"""Scores for users and items that a model was not trained on."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data import RATES
from graphrec.ops.sorting import sort_stably

DAMPING = 5  # a bias counts this many more ratings at the mean
_SAMPLED_USERS = 32

Score = Callable[[Tensor, Tensor], Tensor]  # of some users for some items


class Fallback(NamedTuple):
    by_user: Tensor  # each known user's score for an unknown item
    by_item: Tensor  # an unknown user's score for each known item
    neither: Tensor  # one number

    def cpu(self) -> "Fallback":
        return Fallback(*(part.detach().float().cpu() for part in self))


def biases(graph: HeteroData) -> Fallback:
    """The mean rating, plus the damped bias of whichever side is known."""
    ends, rating = graph[RATES].edge_index.cpu(), graph[RATES].rating.cpu().double()
    mean = rating.mean()
    bias = [rating.new_zeros(graph[kind].num_nodes) for kind in ("user", "item")]
    for side in 1, 0, 1, 0:
        residual = rating - mean - bias[1 - side][ends[1 - side]]
        summed = ends[side].bincount(residual, len(bias[side]))
        bias[side] = summed / (ends[side].bincount(minlength=len(summed)) + DAMPING)
    return Fallback(mean + bias[0], mean + bias[1], mean)


def popularity(graph: HeteroData, score: Score) -> Fallback:
    """Items in order of popularity, recent where there are times. An unknown item comes last."""
    users, items = graph["user"].num_nodes, graph["item"].num_nodes
    counts = recent_counts(graph[RATES].edge_index[1], graph[RATES].get("time"), items)
    by_item = rescaled(counts, users, score)
    return Fallback(by_item.min().expand(users), by_item, by_item.min())


def recent_counts(item: Tensor, time: Tensor | None, items: int) -> Tensor:
    """Each item's events. Where there are times, the newest quarter of them counts most."""
    if time is None or not len(time):
        return item.bincount(minlength=items).double()
    time, order = sort_stably(time.cpu())
    counts = time.unique_consecutive(return_counts=True)[1]
    weight = 0.5 ** (4 * (len(time) - counts.cumsum(0)).double() / len(time))
    return item.cpu()[order].bincount(weight.repeat_interleave(counts), items).to(item.device)


def rescaled(counts: Tensor, users: int, score: Score) -> Tensor:
    """The item with the n-th highest count gets the n-th highest score of a typical user."""
    items, device = len(counts), counts.device
    sample = torch.linspace(0, users - 1, min(users, _SAMPLED_USERS), device=device).long()
    blocks = torch.arange(items, device=device).split(4096)
    scale = torch.cat([score(sample, block) for block in blocks], 1).sort().values.mean(0)
    # Many of a model's scores may be equal, and the order of popularity must survive that.
    spread = max(float(scale[-1] - scale[0]), float(scale.abs().max()), 1e-6)
    scale = scale + torch.linspace(0, spread * 1e-6 * min(items, 50_000), items, device=device)
    return scale[torch.searchsorted(counts.sort().values, counts)]
