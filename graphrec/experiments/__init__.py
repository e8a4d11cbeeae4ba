"""Comparing models, and tuning one."""

import graphrec.pyg  # noqa: F401
from graphrec.experiments.comparing import compare
from graphrec.experiments.comparison import Comparison
from graphrec.experiments.tuning import Tuning, tune

__all__ = ["Comparison", "Tuning", "compare", "tune"]
