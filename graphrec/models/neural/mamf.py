from typing import Annotated, ClassVar, Literal

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from graphrec.data import Sizes
from graphrec.models.base import Share
from graphrec.models.baselines.light_gcn import LightGCN
from graphrec.models.embedding import PLAIN_DOT
from graphrec.models.gradient import Batch
from graphrec.nn import Tower


class MAMF(LightGCN):
    r"""Deep matrix factorisation joined with its attention variant.

    Users and items each have a dense tower :math:`z`, and one whose dense layers :math:`m`
    alternate with softmax gates :math:`x`. The score is

    .. math:: h^\top [p^\top q ; z_u * z_i ; x_u * x_i ; m_u^\top m_i] + b

    which is a product of two vectors, each computed once for a node. ``MAMF.paper()`` feeds the
    towers plain embeddings and descends the logistic loss. ``MAMF()`` first smooths them over the
    likes, has narrower towers, and descends a softmax over cosines.

    Args:
        widths: The widths of each tower's layers.
        gate: ``"scaled"`` multiplies the gates by their width. ``"literal"`` does not, as the paper
            reads, and then almost no signal passes.
    """

    dense: ClassVar = True
    attentive: ClassVar = True
    published: ClassVar = PLAIN_DOT | {
        "layers": 0,
        "widths": (512, 256, 128),
        "objective": "logistic",
        "negatives": 4,
        "factors": 128,
        "initial_scale": 0.03,
        "learning_rate": 1e-4,
        "batch_size": 52,  # likes, which with their negatives make the 256 rows of a batch
        "epochs": 20,
    }

    widths: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (64, 32, 16)
    network_rate: PositiveFloat = 0.03
    averaging: Share = 0.98
    gate: Literal["scaled", "literal"] = "scaled"

    def build(self, sizes: Sizes) -> None:
        super().build(sizes)
        gates = [None] * self.dense + [self.gate] * self.attentive
        self.user_towers, self.item_towers = (
            nn.ModuleList(Tower(self.factors, self.widths, gate) for gate in gates)
            for _ in range(2)
        )
        # h has one weight for each dot product, and one for each element of the other products.
        last = self.widths[-1]
        self.spans = [self.factors, *[1] * last] * self.dense + [*[1] * last, last] * self.attentive
        self.mix = nn.Parameter(torch.ones(len(self.spans)))
        # Started anywhere but at the odds of a like, it gets there by silencing the towers.
        self.offset = nn.Parameter(-torch.tensor(float(self.negatives)).log())

    def embed(self, users: Tensor, items: Tensor, batch: Batch | None) -> tuple[Tensor, Tensor]:
        sides = zip(
            super().embed(users, items, batch), (self.user_towers, self.item_towers), strict=True
        )
        user, item = (
            torch.cat([x] * self.dense + [tower(x) for tower in towers], 1) for x, towers in sides
        )
        return user * self.mix.repeat_interleave(users.new_tensor(self.spans)), item

    def item_bias(self, items: Tensor) -> Tensor:
        return super().item_bias(items) + self.offset


class DeepMF(MAMF):
    """MAMF's first branch alone: the embeddings' product and the dense towers."""

    attentive: ClassVar = False


class DeepAMF(MAMF):
    """MAMF's second branch alone: the towers with attention."""

    dense: ClassVar = False
