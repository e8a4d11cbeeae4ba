"""Fitting a model to a graph."""

import graphrec.pyg  # noqa: F401
from graphrec.training.batches import Batches
from graphrec.training.fitting import Interrupted, fit, refit

__all__ = ["Batches", "Interrupted", "fit", "refit"]
