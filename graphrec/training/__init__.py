"""Fitting a model to a graph."""

from graphrec.training.fitting import fit

__all__ = ["fit"]
