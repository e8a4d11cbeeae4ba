"""A trained model with raw ids in and out, and its file. Only a network imports torch."""

from graphrec.serving.catalogue import Catalogue
from graphrec.serving.explanation import Explanation
from graphrec.serving.recommender import Recommender, load
from graphrec.serving.scorers import Scorer

__all__ = ["Catalogue", "Explanation", "Recommender", "Scorer", "load"]
