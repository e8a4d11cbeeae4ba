"""Fold-in: a state for someone who is not in the graph, from their edges, with no training.

A scorer's ``fold_in`` lists its methods in order. ``"regression"``, ``"posterior"`` and
``"least_squares"`` are linear algebra, and ``"network"`` is the model's own ``fold_in``.
"""

from typing import Any

from graphrec.errors import InputError
from graphrec.serving.fold_in import least_squares, regression
from graphrec.serving.fold_in.regression import item_states, normalized
from graphrec.serving.profiles import Profiles
from graphrec.serving.trained_model import Arrays

__all__ = ["item_states", "normalized", "user_states"]

_METHODS = {
    "regression": regression.user_states,
    "posterior": least_squares.posterior_means,
    "least_squares": least_squares.implicit_solutions,
}


def user_states(scorer: Any, profiles: Profiles) -> Arrays:
    """The scorer's state, with the profiles in place of its users."""
    if not scorer.fold_in:
        raise InputError(f"{scorer.model} must define fold_in() to serve by edges alone")
    state = scorer.state
    for method in scorer.fold_in:
        if method == "network":
            state = state | scorer.model.run("fold_in", state, profiles)
        else:
            state = state | _METHODS[method](scorer, profiles)
    return state
