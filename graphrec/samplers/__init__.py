"""Random walks, neighbourhoods and negative samples."""

import graphrec.pyg  # noqa: F401
from graphrec.samplers.biased_walk import BiasedWalk
from graphrec.samplers.deep_walk import DeepWalk
from graphrec.samplers.negatives import NegativeSampler
from graphrec.samplers.neighbour_sampler import NeighbourSampler
from graphrec.samplers.vd_walk import VDWalk
from graphrec.samplers.walk import WalkSampler
from graphrec.samplers.weighted_walk import WeightedWalk

__all__ = [
    "BiasedWalk",
    "DeepWalk",
    "NegativeSampler",
    "NeighbourSampler",
    "VDWalk",
    "WalkSampler",
    "WeightedWalk",
]
