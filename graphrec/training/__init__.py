"""Fitting a model to a graph."""

from graphrec.training.fit import fit

__all__ = ["fit"]
