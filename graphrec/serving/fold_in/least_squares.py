"""The exact fold-ins of matrix factorisation: a user's vector, given the items'."""

from itertools import pairwise
from typing import Any

import numpy as np

from graphrec.ops.threads import SERIAL_BLAS
from graphrec.serving.fold_in.regression import sample, with_friends
from graphrec.serving.profiles import FRIENDS_WORTH, Profiles
from graphrec.serving.trained_model import Arrays

_USUAL_SHARE = 0.5  # of the friends' taste, for a model that has not read trust
_OVERFIT = 1.3  # how much larger the squared error is on new ratings than on the training ones


def implicit_terms(
    state: Arrays, missed: np.ndarray, discount: np.ndarray, ridge: float, ridge_per_like: float
) -> Arrays:
    """The parts of a user's equations in iALS or eALS that do not depend on what they like."""
    item = state["item"]
    with SERIAL_BLAS:  # it runs between torch's epochs
        gram = item.T * missed @ item
    terms = {
        "gram": gram + ridge * np.eye(item.shape[1]),
        "curvature": 1 - discount,
        "ridge": ridge_per_like,
        "mean": state["user"].mean(0),
        "worth": FRIENDS_WORTH,
    }
    return {name: np.asarray(value, np.float32) for name, value in terms.items()}


def implicit_solutions(scorer: Any, profiles: Profiles) -> Arrays:
    terms, solutions = scorer.terms, []
    for liked in np.split(profiles.items.columns, profiles.items.ptr[1:-1]):
        item = scorer.state["item"][liked]
        system = terms["gram"] + item.T * terms["curvature"][liked] @ item
        system.flat[:: len(system) + 1] += terms["ridge"] * len(liked)
        solutions.append(np.linalg.solve(system, item.sum(0)))
    return {"user": with_friends(np.stack(solutions), terms, profiles, [scorer.state["user"]])}


def learn_prior(scorer: Any, profiles: Profiles) -> Arrays:
    """A Gaussian over the trained users' vectors, the ratings' noise, and the friends' share."""
    (user, item), users = scorer.factors(), sample(profiles.items)
    profiles, own = profiles.select(users), user[users]
    rows, mean = profiles.items, own.mean(0)
    # A quiet user's vector has been shrunk, so the busy ones show better how far tastes spread.
    weight = rows.lengths[:, None] / len(rows.columns)
    values, axes = np.linalg.eigh((own - mean).T @ ((own - mean) * weight))
    entries = slice(None, None, len(rows.columns) // 50_000 + 1)
    fitted = (own[rows.owners()[entries]] * item[rows.columns[entries]]).sum(1)
    noise = max(_OVERFIT * np.square(fitted - profiles.rating[entries]).mean(), 1e-6)
    offset, share = _friends_offset(profiles, user, mean), _USUAL_SHARE
    if offset.any():
        share = np.clip(((own - mean) * offset).sum() / np.square(offset).sum(), 0, 1)
    terms = {"mean": mean, "root": axes * np.sqrt(values.clip(0)), "noise": noise, "share": share}
    return {name: np.asarray(value, np.float32) for name, value in terms.items()}


def posterior_means(scorer: Any, profiles: Profiles) -> Arrays:
    (user, item), prior = scorer.factors(), scorer.terms
    means = prior["mean"] + prior["share"] * _friends_offset(profiles, user, prior["mean"])
    rated, column = np.unique(profiles.items.columns, return_inverse=True)
    item, root = item[rated], prior["root"]
    whitened = (item @ root).astype(np.float64)
    for mean, (start, stop) in zip(means, pairwise(profiles.items.ptr), strict=True):
        own, surprise = whitened[column[start:stop]], profiles.rating[start:stop]
        surprise = surprise - item[column[start:stop]] @ mean
        system = own.T @ own + prior["noise"] * np.eye(len(root))
        mean += root @ np.linalg.solve(system, own.T @ surprise)
    return {"user": means}


def _friends_offset(profiles: Profiles, user: np.ndarray, mean: np.ndarray) -> np.ndarray:
    friends = profiles.friends.lengths[:, None].astype(np.float32)
    return (profiles.friends.times(user) - friends * mean) / (friends + 1)
