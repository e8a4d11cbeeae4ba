"""Fitting a model to a graph."""

import graphrec.pyg  # noqa: F401
from graphrec.training.fitting import fit, refit

__all__ = ["fit", "refit"]
