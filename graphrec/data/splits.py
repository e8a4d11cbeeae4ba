"""Dividing a graph's interactions. Every part keeps all nodes and all side edges."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data.events import (
    group_by_pair,
    has_order,
    merge_repeats,
    order_keys,
    select_events,
    time_keys,
)
from graphrec.data.schema import RATES, checked
from graphrec.errors import InputError, require_count
from graphrec.tables import Ids
from graphrec.tables.times import Moment, to_instant

type Cut = Literal["time", "last", "random"]


def split(
    graph: HeteroData,
    *,
    by: Literal["time", "random", "user", "last"] | None = None,
    sizes: Sequence[float] = (0.8, 0.1, 0.1),
    at: Moment | Sequence[Moment] | None = None,
    seed: int = 0,
) -> tuple[HeteroData, ...]:
    """Divide the interactions into parts: by default training, validation and test.

    Args:
        by: ``"time"`` cuts at moments, and is the default where there are times. The others
            keep a pair's repeats together: ``"random"`` deals out all pairs, ``"user"`` deals out
            each user's, and ``"last"`` gives each later part one of each user's latest pairs
            (a random one if they have no order), and is the default for ordered rows without
            times. With the last two, every user stays in training.
        sizes: The share of each part. With ``"last"`` only their number matters.
        at: The moments at which later parts begin, in place of ``sizes``.

    Returns:
        A graph for each part, the training part first.
    """
    graph = checked(graph)
    shares = np.asarray(sizes, float)
    if shares.ndim != 1 or len(shares) < 2 or (shares <= 0).any() or not np.isclose(sum(shares), 1):
        raise InputError(f"sizes must be two or more positive shares that sum to 1, not {sizes}")
    by = by or ("time" if at is not None else usual_cut(graph))
    if by not in ("time", "random", "user", "last"):
        raise InputError(f"by must be 'time', 'random', 'user' or 'last', not {by!r}")
    if at is not None and by != "time":
        raise InputError(f"at= cuts in time, so it cannot go with by={by!r}")
    if by != "time":
        return _parts(graph, _deal_pairs(graph, by, shares, seed), len(shares), "too few rows")
    if "time" not in graph[RATES]:
        raise InputError("a cut in time needs a time column, and the interactions have none")
    if at is None:
        keys, count = time_keys(graph).contiguous(), len(shares)
        part = torch.searchsorted(_cuts_by_share(keys, shares), keys, right=True)
    else:
        part, count = _cut_at(graph, at)
    return _parts(graph, part, count, "no event falls there; try by='random'")


def usual_cut(graph: HeteroData) -> Cut:
    """The hold-out that best imitates the future, as far as the graph tells of time."""
    return "time" if "time" in graph[RATES] else "last" if has_order(graph) else "random"


def cut_between(train: HeteroData, valid: HeteroData) -> Cut:
    """How validation data was divided from training data."""
    key = "time" if "time" in train[RATES] else "position"
    if key not in train[RATES] or key not in valid[RATES]:
        return "random" if key == "time" else usual_cut(train)
    valid = merge_repeats(valid)  # a pair's earlier events go with its last
    earlier, later = train[RATES][key], valid[RATES][key]
    if key == "time" and earlier.min() < later.min() and earlier.max() <= later.min():
        return "time"
    if key == "position" and torch.isin(later, earlier).any():  # the rows of another table
        return "last"
    newest = earlier.new_full((train["user"].num_nodes,), int(later.min()) - 1)
    newest.scatter_reduce_(0, train[RATES].edge_index[0], earlier, "amax")
    user = torch.from_numpy(Ids(train["user"].raw_id).find(valid["user"].raw_id))
    user = user[valid[RATES].edge_index[0]]
    follows = (later >= newest[user])[user >= 0]
    return "last" if follows.sum() > 0.95 * len(follows) else "random"


def folds(graph: HeteroData, k: int = 5, *, seed: int = 0) -> list[tuple[HeteroData, HeteroData]]:
    """``k`` random pairs of training and test graphs. Each interaction is tested once.

    Args:
        graph: The interactions to divide.
        k: The number of folds.
        seed: Fixes which interaction goes to which fold.

    Returns:
        A ``(train, test)`` pair for each fold.
    """
    require_count("k", k, least=2)
    graph = checked(graph)
    fold = _deal_pairs(graph, "random", np.full(k, 1 / k), seed)
    tests = _parts(graph, fold, k, "too few rows")
    return [(select_events(graph, fold != at), test) for at, test in enumerate(tests)]


def _parts(graph: HeteroData, part: Tensor, count: int, cause: str) -> tuple[HeteroData, ...]:
    if empty := (part.bincount(minlength=count) == 0).nonzero().flatten().tolist():
        raise InputError(f"part {empty[0] + 1} of {count} would be empty: {cause}")
    return tuple(select_events(graph, part == at) for at in range(count))


def _cut_at(graph: HeteroData, at: Moment | Sequence[Moment]) -> tuple[Tensor, int]:
    """How many of the moments each event has reached, and the number of parts."""
    time, nanosecond = graph[RATES].time, graph[RATES].get("nanosecond", 0)
    moments = at if isinstance(at, Sequence) and not isinstance(at, str) else [at]
    cuts = [to_instant(moment, near=int(time.median())) for moment in moments]
    if not cuts or cuts != sorted(set(cuts)):
        raise InputError(f"at must be one or more moments in ascending order, not {at}")
    reached = [(time > second) | ((time == second) & (nanosecond >= rest)) for second, rest in cuts]
    return torch.stack(reached).sum(0), len(cuts) + 1


def _cuts_by_share(time: Tensor, shares: np.ndarray) -> Tensor:
    """The moments nearest to the shares. Simultaneous events stay on one side."""
    moments, counts = time.unique(return_counts=True)
    if len(moments) < len(shares):
        raise InputError(
            f"{len(moments)} distinct time(s) cannot make {len(shares)} parts; try by='random'"
        )
    before = (counts.cumsum(0) - counts) / len(time)
    chosen = [0]
    for cuts_left, share in zip(range(len(shares) - 1, 0, -1), shares.cumsum(), strict=False):
        nearest = int((before - share).abs().argmin())
        chosen.append(min(max(nearest, chosen[-1] + 1), len(moments) - cuts_left))
    return moments[chosen[1:]]


def _deal_pairs(graph: HeteroData, by: str, shares: np.ndarray, seed: int) -> Tensor:
    """The part of each event."""
    require_count("seed", seed, least=0)
    order, is_last = group_by_pair(graph)
    latest = order[is_last]
    rng = np.random.default_rng(seed)
    dealt = torch.from_numpy(rng.permutation(len(latest)))
    bounds = torch.from_numpy(shares.cumsum()[:-1])
    position = torch.arange(len(dealt), dtype=torch.float64)
    if by == "random":
        part = torch.searchsorted(bounds, (position + 0.5) / len(dealt))
    else:
        if by == "last" and has_order(graph):
            dealt = dealt[order_keys(graph)[latest[dealt]].argsort(stable=True)]
        user, by_user = graph[RATES].edge_index[0, latest[dealt]].sort(stable=True)
        dealt, degree = dealt[by_user], user.bincount()
        position -= (degree.cumsum(0) - degree)[user]
        if by == "last":
            part = (position + len(shares) - degree[user]).clamp(min=0).long()
        else:
            # Rounding at random gives the shares on average, also where users have few rows.
            offset = torch.from_numpy(rng.random(len(degree)))[user]
            part = torch.searchsorted(bounds, (position + offset) / degree[user])
        part[position == 0] = 0
    of_pair = torch.empty_like(part).scatter_(0, dealt, part)
    return torch.empty_like(order).scatter_(0, order, of_pair[is_last.cumsum(0) - is_last.long()])
