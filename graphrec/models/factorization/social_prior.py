"""How a user's prior leans towards other users."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import nnls
from torch import Tensor

from graphrec.nn import NeighbourConv
from graphrec.ops import Adjacency

_RIDGE = 10.0


class Neighbours(NamedTuple):
    """One kind of neighbour.

    Attributes:
        edge_index: Users above the neighbours whom they lean towards.
        inferred: For each user, how far these ties were inferred from the other kinds. That
            share is believed only as far as the other kinds predict taste themselves.
    """

    edge_index: Tensor
    weight: Tensor | None = None
    inferred: Tensor | None = None

    def incoming(self, users: int) -> Adjacency:
        """The ties as messages, from neighbour to user."""
        return Adjacency(self.edge_index.flip(0), users, self.weight)


class SocialPrior:
    """Shifts each user's prior mean by a learnt share of their neighbours' mean.

    The shares, one for each kind of tie, are regressed on the users who have ratings. A kind that
    says nothing gets none.
    """

    def __init__(self, kinds: Sequence[Neighbours], degree: Tensor, biases: int) -> None:
        self.rated, self.biases, self.average = (
            (degree > 0).float()[:, None],
            biases,
            NeighbourConv("mean"),
        )
        self.adjacencies, self.inferred = [], degree.new_zeros(len(kinds), len(degree), 1)
        for at, each in enumerate(kinds):
            # A neighbour with more ratings is better known, and one with none has nothing to say.
            weight = degree[each.edge_index[1]].sqrt() * (1 if each.weight is None else each.weight)
            self.adjacencies.append(each._replace(weight=weight).incoming(len(degree)))
            if each.inferred is not None:
                self.inferred[at, : len(each.inferred), 0] = each.inferred
        observed = [at for at, each in enumerate(kinds) if each.inferred is None]
        self.observed = degree.new_tensor(observed, dtype=torch.long)

    def __call__(self, evidence: Tensor, deviation: Tensor, precision: Tensor) -> Tensor:
        """Each user's shift.

        Args:
            evidence: What each user's own ratings say. Passing on the sampled vectors would let
                mutual friends echo each other and inflate the shares.
            deviation: The sampled vectors less their plain mean, which the shares should explain.
        """
        means = torch.stack([self.average(evidence, edges) for edges in self.adjacencies])
        shift = torch.zeros_like(deviation)
        for block in slice(0, self.biases), slice(self.biases, None):
            if not (part := means[..., block]).numel():
                continue
            target, metric = deviation[:, block], precision[block, block]
            if 0 < len(self.observed) < len(part):
                doubt = 1 - self._shares(part[self.observed], target, metric).sum()
                part = part * (1 - doubt * self.inferred)
            shift[:, block] = torch.tensordot(self._shares(part, target, metric), part, 1)
        return shift

    def _shares(self, means: Tensor, target: Tensor, metric: Tensor) -> Tensor:
        """Least-squares weights that are not negative, scaled down to sum to at most 1."""
        weighted = (means @ metric * self.rated).flatten(1)
        products = torch.vstack([weighted @ means.flatten(1).T, weighted @ target.flatten()])
        *gram, moments = products.cpu().double().numpy()
        identity = np.eye(len(gram))
        lower = np.linalg.cholesky(gram * (1 + 1e-4 * identity) + _RIDGE * identity)
        shares, _ = nnls(lower.T, np.linalg.solve(lower, moments))
        return means.new_tensor(shares / max(1.0, shares.sum()))
