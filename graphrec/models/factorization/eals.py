from typing import Any, ClassVar

from pydantic import NonNegativeFloat
from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.models.factorization.ials import IALS
from graphrec.ops import Adjacency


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
    """

    published: ClassVar = {
        "unobserved_weight": 0.02,
        "regularization": 0.01,
        "popularity_power": 0.4,
        "epochs": 20,
    }

    popularity_power: NonNegativeFloat = 0.1

    def prepare(self, graph: HeteroData) -> None:
        super().prepare(graph)
        missed = self.likes.rows.lengths**self.popularity_power
        self.missed = missed * (self.mean_missed / missed.mean())

    def system(self, likes: Adjacency, other: Tensor) -> dict[str, Any]:
        ones = other.new_ones(likes.size[1])
        if likes is self.likes:  # solving for items
            at_entries, gram, scale = self.missed[likes.rows.owners()], other.T @ other, self.missed
        else:
            at_entries, gram, scale = (
                self.missed[likes.rows.columns],
                other.T * self.missed @ other,
                ones,
            )
        assert likes.row_weight is not None
        return {
            "curvature": likes.row_weight - at_entries,
            "gram": gram,
            "gram_scale": scale,
            "ridge": ones * (self.regularization or self.usual_ridge),
        }
