"""Metrics and the protocols that apply them."""

import graphrec.pyg  # noqa: F401
from graphrec.evaluation.request import evaluate
from graphrec.evaluation.result import Evaluation

__all__ = ["Evaluation", "evaluate"]
