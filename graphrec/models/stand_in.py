"""Linear stand-ins for a trained model's encoder.

A model's user states come from training, and often from a pass over the whole graph. A regression
of those states on the users' edges gives the state of anyone else at once, and tells what one edge
adds. The same serves for an item and its neighbours in the knowledge graph.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from graphrec.models.profiles import FRIENDS_WORTH, Profiles
from graphrec.ops import Rows

State = dict[str, Tensor]

_FEWEST_NODES, _MOST_NODES, _MOST_EDGES = 2000, 20_000, 500_000  # to settle a few hundred slopes
_RIDGE = 0.3
_RECENCY = 0.7  # what is left of an item's weight after the next one
_WORTHS = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0)  # never less: items fit trained users better than new


def sample(rows: Rows) -> Tensor:
    """The rows that are not empty, or evenly spaced ones of them."""
    filled = rows.lengths.nonzero().flatten()
    step = max(len(filled) // _MOST_NODES, len(rows.columns) // _MOST_EDGES)
    return filled[:: 1 + min(step, len(filled) // _FEWEST_NODES)]


def summed(rows: Rows, table: Tensor, weight: Tensor | None = None) -> Tensor:
    """:meth:`Rows.times`, reading only the rows of ``table`` that it needs."""
    if len(rows.columns) > len(table):
        return rows.times(table.float(), weight)
    places = torch.arange(len(rows.columns), device=table.device)
    return Rows(rows.ptr, places).times(table.index_select(0, rows.columns).float(), weight)


def learn_users(
    profiles: Profiles,
    states: list[Tensor],
    items: Tensor | None,
    usual_rating: Tensor | None,
    ordered: bool,
) -> State:
    """Regress the users' ``states`` on their items' vectors, and find what their friends are worth.

    Args:
        usual_rating: Each item's, if it matters how far a user's rating is from it.
        ordered: Whether the latest items may count for more.
    """
    users = sample(profiles.items)
    profiles, target = profiles.select(users), torch.cat([part[users] for part in states], 1)
    stand_in = {"mean": target.mean(0), "worth": target.new_tensor(FRIENDS_WORTH)}
    if usual_rating is not None:
        stand_in["usual_rating"] = usual_rating.to(target)
    if ordered:
        stand_in["recency"] = target.new_tensor(_RECENCY)
    if items is not None:
        stand_in["centre"] = items[
            profiles.items.columns[:: len(profiles.items.columns) // _MOST_NODES + 1]
        ].mean(0)
    stand_in["slopes"] = _regress(_features(stand_in, profiles, items), target)
    if len(profiles.friends.columns):
        guesses = (
            guess_users(stand_in | {"worth": target.new_tensor(worth)}, profiles, states, items)
            for worth in _WORTHS
        )
        errors = torch.stack([(guess - target).square().sum() for guess in guesses])
        stand_in["worth"] = target.new_tensor(_WORTHS[int(errors.argmin())])
    return stand_in


def guess_users(
    stand_in: State, profiles: Profiles, states: list[Tensor], items: Tensor | None
) -> Tensor:
    """The profiles' states side by side: a weighted mean of what their items and friends say."""
    by_items = _apply(stand_in["slopes"], _features(stand_in, profiles, items))
    return with_friends(by_items, stand_in, profiles, states)


def with_friends(
    by_items: Tensor, stand_in: State, profiles: Profiles, states: list[Tensor]
) -> Tensor:
    """States that come from the profiles' items, moved towards the mean of their friends'."""
    own, friends = (rows.lengths[:, None] for rows in (profiles.items, profiles.friends))
    if not len(profiles.friends.columns):
        return by_items.where(own > 0, stand_in["mean"])
    by_friends = torch.cat([summed(profiles.friends, part) for part in states], 1)
    # One more friend of average taste makes a lone friend count for less than several.
    by_friends = (by_friends + stand_in["mean"]) / (friends + 1)
    worth = stand_in["worth"] * friends / (friends + 1)
    return by_items.lerp(by_friends, (worth / (own + worth)).where(own > 0, 1.0))


def learn_items(neighbours: Rows, states: Tensor, entities: Tensor) -> State:
    """Regress the items' ``states`` on the direction of their neighbouring entities' sum."""
    items = sample(neighbours)
    features = normalize(summed(neighbours.select(items), entities))
    return {"entity": entities, "entity_slopes": _regress(features, states[items])}


def guess_items(stand_in: State, neighbours: Rows) -> Tensor:
    return _apply(stand_in["entity_slopes"], normalize(summed(neighbours, stand_in["entity"])))


def _features(stand_in: State, profiles: Profiles, items: Tensor | None) -> Tensor:
    rows = profiles.items
    count = rows.lengths[:, None].float()
    features = [count.log1p()]
    if items is None:
        return features[0]

    def total(weight: Tensor) -> Tensor:
        weights = torch.segment_reduce(weight, "sum", offsets=rows.ptr)[:, None]
        return summed(rows, items, weight) - weights * stand_in["centre"]

    taste = normalize(total(torch.ones_like(profiles.rating)))
    features += [taste, taste * count.log1p()]
    if "recency" in stand_in:
        age = rows.lengths[rows.owners()] - 1 - rows.places()
        features.append(normalize(total(stand_in["recency"] ** age)))
    if "usual_rating" in stand_in:
        surprise = profiles.rating - stand_in["usual_rating"][rows.columns]
        leaning = torch.segment_reduce(surprise, "sum", offsets=rows.ptr)[:, None]
        features += [leaning / (count + 5), total(surprise) / (count + 5)]
    return torch.cat(features, 1)


def _regress(features: Tensor, target: Tensor) -> Tensor:
    """Ridge regression. The last row of the result is the intercept."""
    count = max(1, len(features))
    means = [each.double().sum(0) / count for each in (features, target)]
    centred = features - means[0]
    gram = centred.T @ centred
    gram.diagonal().add_(_RIDGE)
    slopes = torch.linalg.solve(gram, centred.T @ (target - means[1]))
    return torch.cat([slopes, (means[1] - means[0] @ slopes)[None]]).float()


def _apply(slopes: Tensor, features: Tensor) -> Tensor:
    return features @ slopes[:-1] + slopes[-1]
