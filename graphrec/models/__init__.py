"""Models. ``Model()`` is the best that needs no tuning, and ``Model.paper()`` is as published."""

import graphrec.pyg  # noqa: F401
from graphrec.models.base import Model
from graphrec.models.baselines.biases import Biases
from graphrec.models.baselines.ease import EASE
from graphrec.models.baselines.item_pop import ItemPop
from graphrec.models.baselines.light_gcn import LightGCN
from graphrec.models.blend import Blend
from graphrec.models.factorization.basic_mf import BasicMF
from graphrec.models.factorization.biased_mf import BiasedMF
from graphrec.models.factorization.bpr_mf import BPRMF
from graphrec.models.factorization.eals import EALS
from graphrec.models.factorization.ials import IALS
from graphrec.models.knowledge.cfkg import CFKG
from graphrec.models.knowledge.gcmc import GCMC
from graphrec.models.knowledge.kgat import KGAT
from graphrec.models.knowledge.kgcmc import KGCMC
from graphrec.models.knowledge.ripple_net import RippleNet
from graphrec.models.neural.dmf import DMF
from graphrec.models.neural.mamf import MAMF, DeepAMF, DeepMF
from graphrec.models.neural.nais import NAIS
from graphrec.models.neural.ncf import NCF
from graphrec.models.neural.wide_deep import WideDeep
from graphrec.models.objectives import Batch, State
from graphrec.models.paths.path_ranker import PathRanker
from graphrec.models.settings import Descent, Embeddings, Propagation, Ranking
from graphrec.models.social.armf import ARMF, NEMF
from graphrec.models.social.cune import CUNE
from graphrec.models.social.magn import MAGN
from graphrec.models.social.nfm import NFM
from graphrec.models.social.samn import SAMN
from graphrec.models.social.sncf import SNCF
from graphrec.models.social.social_mf import SocialMF
from graphrec.models.social.social_rec import SocialRec
from graphrec.models.social.social_reg import SocialReg
from graphrec.models.temporal.drift_lstm import DriftLSTM
from graphrec.models.temporal.gru4rec import GRU4Rec
from graphrec.models.temporal.recent_pop import RecentPop
from graphrec.models.temporal.rrn import RRN

__all__ = [
    "ARMF",
    "BPRMF",
    "CFKG",
    "CUNE",
    "DMF",
    "EALS",
    "EASE",
    "GCMC",
    "IALS",
    "KGAT",
    "KGCMC",
    "MAGN",
    "MAMF",
    "NAIS",
    "NCF",
    "NEMF",
    "NFM",
    "RRN",
    "SAMN",
    "SNCF",
    "BasicMF",
    "Batch",
    "BiasedMF",
    "Biases",
    "Blend",
    "DeepAMF",
    "DeepMF",
    "Descent",
    "DriftLSTM",
    "Embeddings",
    "GRU4Rec",
    "ItemPop",
    "LightGCN",
    "Model",
    "PathRanker",
    "Propagation",
    "Ranking",
    "RecentPop",
    "RippleNet",
    "SocialMF",
    "SocialRec",
    "SocialReg",
    "State",
    "WideDeep",
]
