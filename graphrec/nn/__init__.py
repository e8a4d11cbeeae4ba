"""Message-passing layers and losses."""

import graphrec.pyg  # noqa: F401
from graphrec.nn.attend import attend_to_friends
from graphrec.nn.attention_conv import AdditiveAttentionConv, DotAttentionConv
from graphrec.nn.base import FusedMessagePassing
from graphrec.nn.decoders import BilinearDecoder, CosineDecoder
from graphrec.nn.drift_encoder import DriftEncoder
from graphrec.nn.friend_conv import GatedAttentionConv, MemoryAttentionConv
from graphrec.nn.gcmc_encoder import GCMCEncoder
from graphrec.nn.inputs import NodeEmbeddings
from graphrec.nn.item_context import ItemContext
from graphrec.nn.light_conv import LightConv
from graphrec.nn.list_ranker import ListRanker
from graphrec.nn.losses import (
    bpr_loss,
    hinge_loss,
    logistic_loss,
    shared_softmax_loss,
    softmax_loss,
)
from graphrec.nn.neighbour_conv import NeighbourConv
from graphrec.nn.path_conv import PathConv
from graphrec.nn.path_mixture import PathMixture
from graphrec.nn.rating_conv import RatingConv
from graphrec.nn.social import SocialDeviation, SocialDistance
from graphrec.nn.tower import Tower
from graphrec.nn.trend import Trend

__all__ = [
    "AdditiveAttentionConv",
    "BilinearDecoder",
    "CosineDecoder",
    "DotAttentionConv",
    "DriftEncoder",
    "FusedMessagePassing",
    "GCMCEncoder",
    "GatedAttentionConv",
    "ItemContext",
    "LightConv",
    "ListRanker",
    "MemoryAttentionConv",
    "NeighbourConv",
    "NodeEmbeddings",
    "PathConv",
    "PathMixture",
    "RatingConv",
    "SocialDeviation",
    "SocialDistance",
    "Tower",
    "Trend",
    "attend_to_friends",
    "bpr_loss",
    "hinge_loss",
    "logistic_loss",
    "shared_softmax_loss",
    "softmax_loss",
]
