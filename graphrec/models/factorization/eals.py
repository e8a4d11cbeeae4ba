from pydantic import NonNegativeFloat
from torch import Tensor

from graphrec.models.factorization.ials import IALS, Penalties


class EALS(IALS):
    r"""Implicit least squares in which a missed popular item counts for more (He et al., 2016).

    .. math::
        \sum_{likes} c_{ui} (p_u^\top q_i - 1)^2 + \sum_{others} a_i (p_u^\top q_i)^2
        + \lambda (\|P\|^2 + \|Q\|^2)

    The paper solves one coordinate at a time; this takes conjugate-gradient steps on the same
    objective.

    Args:
        unobserved_weight: The mean of :math:`a_i`.
        popularity_power: :math:`a_i` is proportional to the item's likes to this power.

    Shapes: as for :class:`IALS`.
    """

    published = {
        "unobserved_weight": 0.02,
        "regularization": 0.01,
        "popularity_power": 0.4,
        "epochs": 20,
    }

    popularity_power: NonNegativeFloat = 0.1

    def penalties_for(self, fans: Tensor) -> Penalties:
        (mean, ridge), missed = self.usual_penalties(fans), fans**self.popularity_power
        missed = missed * (mean / missed.mean())
        return Penalties(missed, missed, 0.0, 0.0, self.regularization or ridge)
