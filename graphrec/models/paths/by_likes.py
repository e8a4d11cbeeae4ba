"""The paths that every graph has."""

import numpy as np

from graphrec.data import RATES, SIMILAR
from graphrec.models.paths.builder import HUB, Builder
from graphrec.models.paths.matrices import degrees, flipped, matrix_of, scaled, thinned, times
from graphrec.ops.pruned import pruned_product
from graphrec.serving.paths import popularity
from graphrec.serving.paths.plan import LIKES
from graphrec.transforms import PseudoSimilar, SimilarFriends

_PHRASE = "{} suits the same tastes as {}"
# The powers of the users' and the items' degrees that divide the likes, and the shares of the rank.
_OTHER_TASTES = {
    "common tastes": (0.3, 0.2, (8, 2)),
    "tastes of active users": (0.0, 0.5, (4,)),
    "tastes in popular items": (0.6, 0.0, (4,)),
}


def add_neighbours(paths: Builder) -> None:
    """Items with the same fans, and users with the same items."""
    fans = thinned(scaled(flipped(paths.likes), 0.4, 0.5), HUB)
    alike = pruned_product(fans, paths.onward, paths.neighbours, diagonal=False)
    alike = times(alike, paths.degree**-0.2, None)
    paths.table("alike", alike, "those who liked {} liked {}")
    paths.table("fans", fans, "{} is liked by {}", "user")
    paths.table("liked", thinned(scaled(paths.likes, 0, 0.2), HUB // 2), "{} likes {}")

    liked = paths.start(LIKES)
    paths.send(paths.best(paths.send(liked, "alike", "similar items")), "alike", "similar items")
    paths.send(paths.nearest_users(), "liked", "similar users")
    paths.send(paths.best(paths.send(liked, "fans"), power=3), "liked", "similar users")
    for weighing, kind in paths.weighings:
        paths.send(paths.start(LIKES, **weighing), "alike", kind)

    # How much an item sends and receives, by which the ranker can discount what arrives.
    sent = alike.sum(1)
    for total in sent, alike.sum(0), 10 * alike.max(1).toarray().ravel():
        paths.item_feature(np.log(total + 0.01), "similar items")
    paths.item_feature(np.log1p(degrees(alike)[1]), "similar items")
    paths.item_feature(alike @ np.log(paths.degree) / (sent + 1e-6), "similar items")


def add_walks(paths: Builder) -> None:
    """ARMF's similar friends. They are reached through the nearest users, as a newcomer can."""
    graph = SimilarFriends(seed=0)(PseudoSimilar(seed=0)(paths.graph))
    table = scaled(matrix_of(graph, SIMILAR), 0.5, 0.2)
    paths.table("similar friends", table, "{} is a similar friend of {}", "user")
    friends = paths.send(
        paths.best(paths.send(paths.start(LIKES), "fans"), power=3), "similar friends"
    )
    paths.send(paths.best(friends, paths.neighbours), "liked", "similar friends")


def add_tastes(paths: Builder) -> None:
    """The leading singular vectors of the likes. Each scaling brings out others."""
    degree, rank = paths.degree, paths.rank
    vectors, paths.state["strength"] = paths.singular(scaled(paths.likes, 0.5, 0.5), rank)
    for width in rank, 16:
        paths.item_feature(_typicality(vectors[:, :width], degree), "tastes")
    vectors *= degree[:, None] ** 0.3
    paths.factors("tastes", vectors, vectors, _PHRASE)
    for share in 16, 4, 1:
        paths.project(paths.start(LIKES, rarity=0.6), "tastes", rank // share, "tastes")
    of_neighbours = paths.best(paths.send(paths.nearest_users(), "liked"))
    paths.project(of_neighbours, "tastes", rank // 4, "tastes")
    for weighing, kind in paths.weighings:
        paths.project(paths.start(LIKES, **weighing, rarity=0.6), "tastes", rank // 4, kind)

    for name, (of_users, of_items, shares) in _OTHER_TASTES.items():
        matrix = scaled(paths.likes, of_users, of_items)
        vectors = paths.singular(matrix, rank // min(shares))[0]
        paths.factors(name, vectors, vectors, _PHRASE)
        paths.item_feature(_typicality(vectors, degree), "tastes")
        for share in shares:
            paths.project(paths.start(LIKES, rarity=of_items), name, rank // share, "tastes")


def add_popularity(paths: Builder) -> None:
    """How many fans an item has, how active they are, and how highly they rated it."""
    events, (activity, counts) = paths.graph[RATES], degrees(paths.likes)
    paths.item_feature(np.log1p(counts), "popularity")
    paths.item_feature(1 / (counts + 1), "popularity")
    for each in np.log(activity.clip(1)), activity.clip(1) ** -0.5:
        paths.item_feature((each @ paths.likes + each.mean()) / (counts + 1), "popularity")
    if "rating" in events:
        rating, item = events.rating.double().numpy(), events.edge_index[1].numpy()
        above = np.bincount(item, rating - rating.mean(), len(counts))
        paths.item_feature(above / (counts + 5) / (rating.std() or 1), "ratings")
    paths.state |= popularity.popular(popularity.POPULAR, counts)
    paths.start(popularity.POPULAR, kind="popularity")


def _typicality(vectors: np.ndarray, degree: np.ndarray) -> np.ndarray:
    """How much of each item the vectors explain."""
    return np.log(np.einsum("ij,ij->i", vectors, vectors) / degree + 1e-6)
