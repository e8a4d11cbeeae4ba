"""Message-passing layers and losses."""

from graphrec.nn.losses import bpr_loss, logistic_loss, softmax_loss
from graphrec.nn.neighbour_conv import NeighbourConv
from graphrec.nn.social import SocialDeviation, SocialDistance

__all__ = [
    "NeighbourConv",
    "SocialDeviation",
    "SocialDistance",
    "bpr_loss",
    "logistic_loss",
    "softmax_loss",
]
