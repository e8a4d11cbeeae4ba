"""Metrics and the protocols that apply them."""

from graphrec.evaluation.request import evaluate
from graphrec.evaluation.result import Evaluation

__all__ = ["Evaluation", "evaluate"]
