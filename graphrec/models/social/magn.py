from typing import ClassVar, Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from graphrec.data import Sizes
from graphrec.models.base import Share
from graphrec.models.embedding import PLAIN_DOT
from graphrec.models.social.friends import FriendModel
from graphrec.nn import GatedAttentionConv


class MAGN(FriendModel):
    """Social recommendation with gates and multi-head attention over friends.

    See :class:`graphrec.nn.GatedAttentionConv`. ``MAGN.paper()`` feeds it plain embeddings and
    descends BPR with Adagrad. ``MAGN()`` first smooths them over the likes, and descends a softmax
    over cosines.

    Args:
        heads: The attention's heads. They must divide ``factors``.
        slices: The size of the memory.
        attention: ``"user"``, or for the ablations ``"none"`` and ``"self"``.
        pair_gate: ``"tanh"`` or ``"sigmoid"``.
    """

    published: ClassVar = PLAIN_DOT | {
        "layers": 0,
        "factors": 256,
        "heads": 8,
        "objective": "bpr",
        "regularization": 0.01,
        "method": "adagrad",
        "learning_rate": 0.05,
        "batch_size": 256,
        "wait": 25,
    }

    factors: PositiveInt = 128
    layers: NonNegativeInt = 2
    edge_dropout: Share = 0.6
    own_embedding: bool = False
    popularity_weight: NonNegativeFloat = 0.5
    shared_negatives: PositiveInt | None = 1024
    network_rate: PositiveFloat = 0.25
    averaging: Share = 0.98
    heads: PositiveInt = 4
    slices: PositiveInt = 8
    attention: Literal["user", "none", "self"] = "user"
    pair_gate: Literal["tanh", "sigmoid"] = "tanh"

    def build(self, sizes: Sizes) -> None:
        super().build(sizes)
        self.social = GatedAttentionConv(
            self.factors, self.heads, self.slices, self.attention, self.pair_gate
        )
