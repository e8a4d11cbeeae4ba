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


class Ties(NamedTuple):
    """One kind of neighbour.

    Attributes:
        edge_index: Users above the neighbours whom they hear.
        second_hand: For each user, how far these ties were inferred from the other kinds. That
            share is believed only as far as the other kinds predict taste themselves.
    """

    edge_index: Tensor
    weight: Tensor | None = None
    second_hand: Tensor | None = None

    def heard(self, users: int) -> Adjacency:
        """The ties as messages, from neighbour to user."""
        return Adjacency(self.edge_index.flip(0), users, self.weight)


class Pull:
    """Shifts each user's prior mean by a learnt share of their neighbours' mean.

    The shares, one for each kind of tie, are regressed on the users who have ratings. Ties that
    say nothing get none.
    """

    def __init__(self, ties: Sequence[Ties], degree: Tensor, biases: int) -> None:
        self.rated, self.biases, self.average = (
            (degree > 0).float()[:, None],
            biases,
            NeighbourConv("mean"),
        )
        self.adjacencies, self.second_hand = [], degree.new_zeros(len(ties), len(degree), 1)
        for at, each in enumerate(ties):
            # A neighbour with more ratings is better known, and one with none has nothing to say.
            weight = degree[each.edge_index[1]].sqrt() * (1 if each.weight is None else each.weight)
            self.adjacencies.append(each._replace(weight=weight).heard(len(degree)))
            if each.second_hand is not None:
                self.second_hand[at, : len(each.second_hand), 0] = each.second_hand
        self.first_hand = [at for at, each in enumerate(ties) if each.second_hand is None]

    def __call__(self, evidence: Tensor, deviation: Tensor, precision: Tensor) -> Tensor:
        """Each user's shift.

        Args:
            evidence: What each user's own ratings say. Passing on the sampled vectors would let
                mutual friends echo each other and inflate the shares.
            deviation: The sampled vectors less their plain mean, which the shares should explain.
        """
        heard = torch.stack([self.average(evidence, ties) for ties in self.adjacencies])
        shift = torch.zeros_like(deviation)
        for block in slice(0, self.biases), slice(self.biases, None):
            if not (part := heard[..., block]).numel():
                continue
            target, metric = deviation[:, block], precision[block, block]
            if self.first_hand and len(self.first_hand) < len(part):
                doubt = 1 - self._shares(part[self.first_hand], target, metric).sum()
                part = part * (1 - doubt * self.second_hand)
            shift[:, block] = torch.tensordot(self._shares(part, target, metric), part, 1)
        return shift

    def _shares(self, heard: Tensor, target: Tensor, metric: Tensor) -> Tensor:
        """Least-squares weights that are not negative, scaled down to sum to at most 1."""
        weighted = (heard @ metric * self.rated).flatten(1)
        gram, moments = weighted @ heard.flatten(1).T, weighted @ target.flatten()
        lower = np.linalg.cholesky(
            gram.cpu().double().numpy() * (1 + 1e-4 * np.eye(len(gram)))
            + _RIDGE * np.eye(len(gram))
        )
        shares, _ = nnls(lower.T, np.linalg.solve(lower, moments.cpu().numpy()))
        return heard.new_tensor(shares / max(1.0, shares.sum()))
