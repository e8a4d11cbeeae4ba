"""Message-passing layers and losses."""

from graphrec.nn.attention_conv import AdditiveAttentionConv, DotAttentionConv
from graphrec.nn.base import FusedMessagePassing
from graphrec.nn.light_conv import LightConv
from graphrec.nn.losses import bpr_loss, logistic_loss, shared_softmax_loss, softmax_loss
from graphrec.nn.neighbour_conv import NeighbourConv
from graphrec.nn.social import SocialDeviation, SocialDistance

__all__ = [
    "AdditiveAttentionConv",
    "DotAttentionConv",
    "FusedMessagePassing",
    "LightConv",
    "NeighbourConv",
    "SocialDeviation",
    "SocialDistance",
    "bpr_loss",
    "logistic_loss",
    "shared_softmax_loss",
    "softmax_loss",
]
