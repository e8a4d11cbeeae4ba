"""The losses that most models share."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss
from torch.utils.checkpoint import checkpoint
from torch_geometric.data import HeteroData

from graphrec.data import RATES
from graphrec.nn import (
    bpr_loss,
    hinge_loss,
    logistic_loss,
    shared_softmax_loss,
    softmax_loss,
    views,
)
from graphrec.ops import Adjacency, edge_dot
from graphrec.serving.fold_in.regression import parts_of

type State = dict[str, Tensor]

_LOSSES = {"hinge": hinge_loss, "bpr": bpr_loss, "logistic": logistic_loss, "softmax": softmax_loss}
_MANY_PAIRS, _SCORES_AT_ONCE, _SCORES_KEPT = 1 << 15, 1 << 18, 1 << 23


class Batch(NamedTuple):
    """Some of the training graph's ``rates`` edges. Nodes are rows of the seeds' states."""

    edges: Tensor  # their positions in the whole graph
    users: Tensor
    items: Tensor
    rating: Tensor | None = None
    negatives: Tensor | None = None  # [batch, n], with -1 where none is left; or [n], for all
    expected: Tensor | None = None  # how often each shared negative was expected, if they are drawn

    def select(self, kept: Tensor) -> "Batch":
        """The edges at these places. Negatives that all of them share stay."""
        names = ["edges", "users", "items", *["rating"] * (self.rating is not None)]
        names += ["negatives"] * (self.negatives is not None and self.negatives.dim() == 2)
        return self._replace(**{name: getattr(self, name)[kept] for name in names})


def usual_loss(
    model: Any, graph: HeteroData, batch: Batch, link: Callable[[Tensor], Tensor] = lambda x: x
) -> Tensor:
    """The model's ``objective`` and ``regularization``, or for ratings the squared error.

    Args:
        link: Turns scores into logits, where each like has negatives of its own.
    """
    state, items = model(graph), batch.items
    if batch.negatives is None:
        assert batch.rating is not None
        return mse_loss(model.score(state, batch.users, items), batch.rating)
    if batch.negatives.dim() == 1:
        loss = _shared_softmax(model, state, batch, batch.negatives)
    else:
        items = torch.cat([items[:, None], batch.negatives], 1)
        scores = link(model.score(state, batch.users[:, None], items.clamp(min=0)))
        scores = scores.masked_fill(items < 0, -torch.inf)
        loss = _LOSSES[model.objective](scores[:, 0], scores[:, 1:])
    if not getattr(model, "regularization", 0):
        return loss
    users, items = views.seed_ids(graph, "user")[batch.users], views.seed_ids(graph, "item")[items]
    norms = model.inputs.rows(users, items.flatten()).square().sum()
    return loss + model.regularization * norms / (2 * len(users))


def embedding_weights(model: nn.Module) -> Iterator[nn.Parameter]:
    """The model's own weights, and those of the layers that hold a vector for each node."""
    for module in model.modules():
        if module is model or getattr(module, "holds_embeddings", False):
            yield from module.parameters(recurse=False)


def prior_loss(model: nn.Module, graph: HeteroData, weight: float) -> Tensor | float:
    """``weight`` times the squares of the :func:`embedding_weights`, against the summed loss.

    Unlike a penalty for each interaction, it shrinks most the nodes with the least evidence.
    """
    if not weight:
        return 0.0
    squares = sum(table.flatten() @ table.flatten() for table in embedding_weights(model))
    return weight * squares / graph[RATES].num_edges


def _shared_softmax(model: Any, state: State, batch: Batch, negatives: Tensor) -> Tensor:
    if len(batch.users) < _MANY_PAIRS or not model.is_dot_product:
        positive = model.score(state, batch.users, batch.items)
    else:  # without a vector for each pair
        factors = state["user"], state["item"]
        pairs = Adjacency.of_indices(batch.users, batch.items, (len(factors[0]), len(factors[1])))
        positive = edge_dot(pairs, *factors)

    def log_odds(state: State, items: Tensor) -> Tensor:
        logits = model.score_all(
            state, torch.arange(len(state["user"]), device=items.device), items
        )
        return (logits if batch.expected is None else logits - batch.expected.log()).logsumexp(
            1, True
        )

    size = len(state["user"]) * len(negatives) * (1 if model.is_dot_product else 4)
    if size < _SCORES_KEPT or not negatives.is_cpu:
        odds = log_odds(state, negatives)
    else:  # a few users at a time, and again for the gradient, keeps the scores in the cache
        own = {
            name: state[name].split(_SCORES_AT_ONCE // len(negatives) + 1)
            for name in parts_of(state, "user")
        }
        shared = state | {name: state[name][negatives] for name in parts_of(state, "item")}
        parts = (shared | dict(zip(own, x, strict=True)) for x in zip(*own.values(), strict=True))
        every = torch.arange(len(negatives))
        odds = torch.cat([checkpoint(log_odds, x, every, use_reentrant=False) for x in parts])
    corrected = None if batch.expected is None else odds.new_ones(1)
    return shared_softmax_loss(positive, odds, batch.users, corrected)
