from typing import Literal

from pydantic import NonNegativeInt, PositiveInt

from graphrec.models.factorization.biased_mf import BiasedMF


class Biases(BiasedMF):
    r"""Biases alone: :math:`\mu + b_u + b_i`."""

    factors: Literal[0] = 0
    biases: Literal[True] = True
    epochs: PositiveInt = 60
    pattern_rank: NonNegativeInt = 0
