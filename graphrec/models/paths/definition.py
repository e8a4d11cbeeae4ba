"""PathRanker's scores as plain message passing. The kernels are the fast form of this file."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from graphrec.models.export import as_arrays
from graphrec.models.objectives import State
from graphrec.ops import Rows
from graphrec.serving.paths.engine import item_features
from graphrec.serving.paths.histories import Histories, signals
from graphrec.serving.paths.plan import Plan, Step

type Arrivals = dict[str, tuple[Tensor, Tensor]]  # by step: two of [nodes, users]


def all_scores(model: Any, state: State, users: Tensor) -> Tensor:
    """``[users, items]``."""
    arrays = as_arrays(state)
    plan, histories = (
        Plan.unpacked(arrays["plan"]),
        Histories.of(arrays).select(users.cpu().numpy()),
    )
    (spans, nodes, values), device = signals(plan, arrays, histories), users.device
    starts = torch.zeros(len(spans), int(arrays["most_nodes"]), len(users))
    values = np.append(values, np.ones(len(nodes) - len(values), np.float32))
    for start, user in np.ndindex(len(spans), len(users)):
        own = slice(*spans[start, :, user])
        starts[start, nodes[own].astype(int), user] = torch.from_numpy(values[own])
    starts, items = starts.to(device), len(arrays["degree"])
    unseen, found = starts[-1] == 0, dict[str, tuple[Tensor, Tensor]]()
    for step in plan.steps:
        if step.operation == "start":
            found[step.name] = (starts[plan.starts.index(step)],) * 2
        else:
            found[step.name] = _arrivals(model.conv, plan, state, step, found, unseen)
    sums, seconds = (
        torch.stack([found[path.name][at][:items].T for path in plan.paths], 2) for at in (0, 1)
    )
    features = torch.tensor(item_features(arrays), device=device)
    rows = zip(sums, seconds, unseen[:items].T, strict=True)
    return torch.stack([_scores(model, state, features, *row) for row in rows])


def _arrivals(
    conv: Any, plan: Plan, state: State, step: Step, found: Arrivals, unseen: Tensor
) -> tuple[Tensor, Tensor]:
    x = found[step.source][0]
    if step.operation == "meet":
        return (x * found[step.operand][0],) * 2
    if step.operation == "best":
        values, nodes = (x * unseen if step.nodes == "item" else x).topk(min(step.size, len(x)), 0)
        return (torch.zeros_like(x).scatter(0, nodes, values**step.power),) * 2
    if step.operation == "project":
        left, right = (
            state["factors"][:, at : at + step.size] for at in plan.factors[step.operand]
        )
        taste = left.T @ x[: len(left)]
        return right @ taste, normalize(right, eps=1e-15) @ taste
    ptr = state["ptr"][slice(*plan.pointers(step.operand))]
    entries = slice(int(ptr[0]), int(ptr[-1]))
    rows = Rows(ptr - ptr[0], state["columns"][entries].long())
    edge_index = torch.stack([rows.owners(), rows.columns])
    edge_index = edge_index.flip(0) if step.operation == "gather" else edge_index
    return conv(x, edge_index, state["values"][entries])


def _scores(
    model: Any, state: State, features: Tensor, sums: Tensor, seconds: Tensor, unseen: Tensor
) -> Tensor:
    """One user's, from ``[items, paths]`` arrivals."""
    mixed = (sums / _highest(sums * unseen[:, None])) @ state["proposal"]
    first = mixed * (features @ state["prior"]).clamp(-20, 20).exp() + state["popularity"]
    is_reached = unseen & (mixed > 0)
    best = first.where(is_reached, 0).topk(min(model.candidates, int(is_reached.sum()))).indices
    weakest = first[best].min() if len(best) else 1
    highest = _highest(sums[best].abs())
    ratio = (
        3
        * sums
        / (sums[best].abs().sum(0) / max(len(best), 1)).where(highest.isfinite(), torch.inf)
    )
    softened = ratio.sign() * ((1 + ratio.abs()) ** 0.25 - 1)
    by_path = [sums / highest, softened, seconds / _highest(seconds[best].abs())]
    inputs = torch.cat([torch.stack(by_path, 2).flatten(1), features], 1)
    seen = (~unseen).sum()[None]
    usual = features[~unseen].sum(0) / seen.clamp(min=1)
    context = torch.cat([highest.log().nan_to_num(posinf=0), usual, seen.log1p()])
    ranked = model.ranker(inputs[None], context[None])[0]
    lowest = ranked[best].min() if len(best) else 0
    below = lowest - 0.01 + (first / weakest).clamp(max=1).log()
    return ranked.clamp(min=lowest).where((first >= weakest) & (mixed > 0), below)


def _highest(x: Tensor) -> Tensor:
    """Of each column, or infinity where nothing is positive, so that dividing by it gives 0."""
    highest = torch.cat([x, x.new_zeros(1, x.shape[1])]).amax(0)
    return highest.where(highest > 1e-30, torch.inf)
