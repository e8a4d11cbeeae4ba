"""Fold-in by regression.

A model's user states come from training, and often from a pass over the whole graph. A regression
of those states on the users' edges gives the state of anyone else at once, and tells what one edge
adds. The same serves for an item and its neighbours in the knowledge graph.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from graphrec.ops.csr import Csr
from graphrec.serving.profiles import FRIENDS_WORTH, Profiles
from graphrec.serving.trained_model import Arrays

_FEWEST_NODES, _MOST_NODES, _MOST_EDGES = 2000, 20_000, 500_000  # to settle a few hundred slopes
_RIDGE = 0.3
_RECENCY = 0.7  # what is left of an item's weight after the next one
_WORTHS = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0)  # never less: items fit trained users better than new


def normalized(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(1e-12)[:, None]


def sample(rows: Csr) -> np.ndarray:
    """The rows that are not empty, or evenly spaced ones of them."""
    filled = np.flatnonzero(rows.lengths)
    step = max(len(filled) // _MOST_NODES, len(rows.columns) // _MOST_EDGES)
    return filled[:: 1 + min(step, len(filled) // _FEWEST_NODES)]


def parts_of(state: dict[str, Any], kind: str) -> list[str]:
    """The names of the states that have a row for each user, or for each item."""
    return sorted(name for name in state if name.partition("_")[0] == kind)


def learn_users(scorer: Any, profiles: Profiles, usual_rating: np.ndarray | None) -> Arrays:
    """Regress the users' states on their items' vectors, and find what their friends are worth.

    Args:
        usual_rating: Each item's, if it matters how far a user's rating is from it.
    """
    users, items = sample(profiles.items), scorer.vectors("item")
    states, profiles = _targets(scorer, profiles.select(users))
    target = np.hstack([part[users] for part in states.values()])
    terms = {"mean": target.mean(0), "worth": np.array(FRIENDS_WORTH, np.float32)}
    if usual_rating is not None:
        terms["usual_rating"] = usual_rating
    if scorer.event_times() is not None:
        terms["recency"] = np.array(_RECENCY, np.float32)
    if items is not None:
        liked = profiles.items.columns
        terms["centre"] = items[liked[:: len(liked) // _MOST_NODES + 1]].mean(0)
    terms["slopes"] = _regress(_features(terms, profiles, items), target)

    def error(worth: float) -> float:
        guess = user_states(replace(scorer, terms=terms | {"worth": worth}), profiles)
        return np.square(np.hstack(list(guess.values())) - target).sum()

    if len(profiles.friends.columns) and "friend" not in scorer.state:
        terms["worth"] = np.array(min(_WORTHS, key=error), np.float32)
    return terms


def user_states(scorer: Any, profiles: Profiles) -> Arrays:
    states, profiles = _targets(scorer, profiles)
    by_items = _apply(
        scorer.terms["slopes"], _features(scorer.terms, profiles, scorer.vectors("item"))
    )
    guess = with_friends(by_items, scorer.terms, profiles, list(states.values()))
    ends = np.cumsum([part.shape[1] for part in states.values()])
    return dict(zip(states, np.split(guess, ends[:-1], 1), strict=True))


def with_friends(
    by_items: np.ndarray, terms: Arrays, profiles: Profiles, states: list[np.ndarray]
) -> np.ndarray:
    """States that come from the profiles' items, moved towards the mean of their friends'."""
    own, friends = (rows.lengths[:, None].astype(np.float32) for rows in profiles[::2])
    if not len(profiles.friends.columns):
        return np.where(own > 0, by_items, terms["mean"])
    # One more friend of average taste makes a lone friend count for less than several.
    by_friends = (np.hstack([profiles.friends.times(x) for x in states]) + terms["mean"]) / (
        friends + 1
    )
    worth = terms["worth"] * friends / (friends + 1)
    return by_friends + own / (own + worth).clip(1e-6) * (by_items - by_friends)


def learn_items(scorer: Any, neighbours: Csr) -> Arrays:
    """Regress the items' states on the direction of their neighbouring entities' sum."""
    items = sample(neighbours)
    features = normalized(neighbours.select(items).times(scorer.state["entity"]))
    return {"entity_slopes": _regress(features, scorer.state["item"][items])}


def item_states(scorer: Any, item: int, neighbours: Csr) -> Arrays:
    """States in which item ``n`` is ``item`` with the n-th row of entities. The first is true."""
    state = scorer.state
    guess = _apply(scorer.terms["entity_slopes"], normalized(neighbours.times(state["entity"])))
    rows = {name: state[name][[item] * len(guess)] for name in parts_of(state, "item")}
    return rows | {"item": rows["item"] + guess - guess[0]}


def _targets(scorer: Any, profiles: Profiles) -> tuple[Arrays, Profiles]:
    """A model that attends over friends, or runs an LSTM, needs only that network's input."""
    if "network" in scorer.fold_in and "long_term" in scorer.state:
        return {"user": scorer.state["long_term"]}, profiles
    if "friend" in scorer.state:
        return {"user": scorer.state["friend"]}, profiles.with_friends_below(1)
    return {name: scorer.state[name] for name in parts_of(scorer.state, "user")}, profiles


def _features(terms: Arrays, profiles: Profiles, items: np.ndarray | None) -> np.ndarray:
    rows = profiles.items
    count = rows.lengths[:, None].astype(np.float32)
    if items is None:
        return np.log1p(count)

    def total(weight: np.ndarray) -> np.ndarray:
        return rows.times(items, weight) - rows.sums(weight)[:, None] * terms["centre"]

    taste = normalized(total(np.ones_like(profiles.rating)))
    features = [np.log1p(count), taste, taste * np.log1p(count)]
    if "recency" in terms:
        age = rows.lengths[rows.owners()] - 1 - rows.places()
        features.append(normalized(total(terms["recency"] ** age)))
    if "usual_rating" in terms:
        surprise = profiles.rating - terms["usual_rating"][rows.columns]
        features += [rows.sums(surprise)[:, None] / (count + 5), total(surprise) / (count + 5)]
    return np.hstack(features)


def _regress(features: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Ridge regression. The last row of the result is the intercept."""
    means = [each.sum(0, np.float64) / max(1, len(each)) for each in (features, target)]
    centred = features - means[0]
    gram = centred.T @ centred + _RIDGE * np.eye(features.shape[1])
    slopes = np.linalg.solve(gram, centred.T @ (target - means[1]))
    return np.vstack([slopes, means[1] - means[0] @ slopes], dtype=np.float32)


def _apply(slopes: np.ndarray, features: np.ndarray) -> np.ndarray:
    return features @ slopes[:-1] + slopes[-1]
