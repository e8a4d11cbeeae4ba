"""PyG transforms. Apply them to training edges only."""

import graphrec.pyg  # noqa: F401
from graphrec.transforms.filters import KCore, MinRating
from graphrec.transforms.pseudo_similar import PseudoSimilar
from graphrec.transforms.reverse_edges import AddReverseEdges
from graphrec.transforms.similar_friends import SimilarFriends
from graphrec.transforms.time_windows import TimeWindows
from graphrec.transforms.trust_similarity import TrustSimilarity

__all__ = [
    "AddReverseEdges",
    "KCore",
    "MinRating",
    "PseudoSimilar",
    "SimilarFriends",
    "TimeWindows",
    "TrustSimilarity",
]
