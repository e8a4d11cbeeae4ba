"""What the choice of an item says about a user who has no rating yet, and the reverse.

People mostly rate what suits them. A new user who rates an item is therefore more like its raters
than like the average user, whose score for it can be half a star too low. Each side's factors
have a last row that stands for its average node.
"""

from torch import Tensor

from graphrec.models.fallback import DAMPING
from graphrec.ops import Adjacency, neighbour_sum


def quiet_degree(degree: Tensor) -> Tensor:
    """The lower quartile of the degrees above zero."""
    active = degree[degree > 0]
    return active.kthvalue((len(active) + 3) // 4).values


def affinity(ratings: Adjacency, sources: Tensor, targets: Tensor) -> Tensor:
    """How much higher each target's own sources score it than the average source does.

    Busy sources count for less, because a new user is more like the quiet ones.
    """
    degree = ratings.flipped.degree[:, None]
    weight = (quiet_degree(degree) / degree).clamp(max=1)
    summed = (neighbour_sum(ratings, weight * (sources - sources[-1])) * targets).sum(1)
    count = neighbour_sum(ratings, weight).flatten()
    return (summed + DAMPING * summed.sum() / count.sum()) / (count + DAMPING)


def coldness(factors: Tensor, degree: Tensor) -> Tensor:
    """1 where nothing is known of a taste, falling to 0 as friends tell it; 0 with ratings."""
    told = (factors - factors[-1]).square().sum(1)
    return (1 - told / told[degree > 0].mean().clamp(min=1e-12)).clamp(min=0) * (degree == 0)
