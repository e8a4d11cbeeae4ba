from typing import ClassVar

import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from graphrec.data import Sizes
from graphrec.models.embedding import PLAIN_DOT
from graphrec.models.social.friends import FriendModel
from graphrec.nn import MemoryAttentionConv


class SAMN(FriendModel):
    """The social attentional memory network (Chen et al., 2019), with its item biases.

    See :class:`graphrec.nn.MemoryAttentionConv`.

    Args:
        slices: The size of the memory.
    """

    published: ClassVar = PLAIN_DOT | {
        "factors": 128,
        "objective": "bpr",
        "regularization": 0.01,
        "initial_scale": 0.06,
        "method": "adagrad",
        "learning_rate": 0.05,
        "batch_size": 256,
    }

    layers: NonNegativeInt = 0
    slices: PositiveInt = 8
    network_rate: PositiveFloat = 0.1

    def build(self, sizes: Sizes) -> None:
        super().build(sizes)
        self.social = MemoryAttentionConv(self.factors, self.slices)
        self.bias = nn.Parameter(torch.zeros(sizes.items))

    def item_bias(self, items: Tensor) -> Tensor:
        return super().item_bias(items) + self.bias[items]
