"""Fitting a model to a graph."""

import graphrec.pyg  # noqa: F401
from graphrec.training.fitting import Interrupted, fit, refit

__all__ = ["Interrupted", "fit", "refit"]
