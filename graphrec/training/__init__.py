"""Fitting a model to a graph."""

from graphrec.training.fitting import fit, refit

__all__ = ["fit", "refit"]
