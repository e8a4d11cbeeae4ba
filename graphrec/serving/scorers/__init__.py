"""What training ends in: scores and top lists by index, on NumPy arrays."""

from graphrec.serving.scorers.base import Fallback, Lists, Scorer
from graphrec.serving.scorers.blend import BlendScorer, Member
from graphrec.serving.scorers.factors import FactorScorer
from graphrec.serving.scorers.network import NetworkScorer
from graphrec.serving.scorers.paths import PathScorer
from graphrec.serving.scorers.ranked_paths import RankedPathScorer

__all__ = [
    "BlendScorer",
    "FactorScorer",
    "Fallback",
    "Lists",
    "Member",
    "NetworkScorer",
    "PathScorer",
    "RankedPathScorer",
    "Scorer",
]
