"""Message-passing layers and losses."""

import graphrec.pyg  # noqa: F401
from graphrec.nn.attention_conv import AdditiveAttentionConv, DotAttentionConv
from graphrec.nn.base import FusedMessagePassing
from graphrec.nn.drift_encoder import DriftEncoder
from graphrec.nn.friend_conv import GatedAttentionConv, MemoryAttentionConv
from graphrec.nn.light_conv import LightConv
from graphrec.nn.losses import (
    bpr_loss,
    hinge_loss,
    logistic_loss,
    shared_softmax_loss,
    softmax_loss,
)
from graphrec.nn.neighbour_conv import NeighbourConv
from graphrec.nn.rating_conv import RatingConv
from graphrec.nn.social import SocialDeviation, SocialDistance
from graphrec.nn.tower import Tower

__all__ = [
    "AdditiveAttentionConv",
    "DotAttentionConv",
    "DriftEncoder",
    "FusedMessagePassing",
    "GatedAttentionConv",
    "LightConv",
    "MemoryAttentionConv",
    "NeighbourConv",
    "RatingConv",
    "SocialDeviation",
    "SocialDistance",
    "Tower",
    "bpr_loss",
    "hinge_loss",
    "logistic_loss",
    "shared_softmax_loss",
    "softmax_loss",
]
