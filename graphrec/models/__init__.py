"""Models. ``Model()`` is the best that needs no tuning, and ``Model.paper()`` is as published."""

from graphrec.models.base import DotProductModel, Model, State
from graphrec.models.baselines.biases import Biases
from graphrec.models.baselines.ease import EASE
from graphrec.models.baselines.item_pop import ItemPop
from graphrec.models.baselines.light_gcn import LightGCN
from graphrec.models.embedding import EmbeddingModel
from graphrec.models.factorization.basic_mf import BasicMF
from graphrec.models.factorization.biased_mf import BiasedMF
from graphrec.models.factorization.bpr_mf import BPRMF
from graphrec.models.factorization.eals import EALS
from graphrec.models.factorization.ials import IALS
from graphrec.models.fallback import Fallback
from graphrec.models.gradient import Batch, GradientModel
from graphrec.models.neural.ncf import NCF
from graphrec.models.ranking import RankingModel
from graphrec.models.social.armf import ARMF
from graphrec.models.social.cune import CUNE
from graphrec.models.social.nemf import NEMF
from graphrec.models.social.social_mf import SocialMF
from graphrec.models.social.social_rec import SocialRec
from graphrec.models.social.social_reg import SocialReg

__all__ = [
    "ARMF",
    "BPRMF",
    "CUNE",
    "EALS",
    "EASE",
    "IALS",
    "NCF",
    "NEMF",
    "BasicMF",
    "Batch",
    "BiasedMF",
    "Biases",
    "DotProductModel",
    "EmbeddingModel",
    "Fallback",
    "GradientModel",
    "ItemPop",
    "LightGCN",
    "Model",
    "RankingModel",
    "SocialMF",
    "SocialRec",
    "SocialReg",
    "State",
]
