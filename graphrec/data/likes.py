"""Which interactions are likes, for ranking, and which ratings are only marks of having seen."""

import math
from numbers import Real

from torch_geometric.data import HeteroData

from graphrec.data.events import select_events
from graphrec.data.schema import DISLIKES, RATES
from graphrec.errors import InputError
from graphrec.tables.likes import ABOVE_ZERO, usual_threshold


def like_threshold(graph: HeteroData, min_rating: float | None, asks: bool = True) -> float | None:
    """The least rating that is a like, or ``None`` if the graph has no ratings.

    That is ``min_rating``. By default it is half the largest rating on a scale that ends at 10 or
    below, and otherwise anything above 0.

    Args:
        asks: Refuse a default that most rows would miss, since the column may then hold counts.
    """
    rating = graph[RATES].get("rating")
    if min_rating is not None:
        if not isinstance(min_rating, Real) or not math.isfinite(min_rating):
            raise InputError(f"min_rating must be a finite number, not {min_rating!r}")
        if rating is None:
            raise InputError("min_rating needs a rating column, and the interactions have none")
        return float(min_rating)
    if rating is None or not len(rating):
        return None
    largest = float(rating.max())
    threshold = usual_threshold(largest)
    lost = int((rating < threshold).sum())
    is_yes_or_no = largest > 0 and bool(((rating <= 0) | (rating == largest)).all())
    if asks and 2 * lost > len(rating) and not is_yes_or_no:
        raise InputError(
            f"if a like is {describe_likes(threshold)}, {lost:,} of {len(rating):,} rows are none; "
            f"say which are with min_rating= or --min-rating ({float(rating.min()):g} keeps every "
            "row), or if the column holds counts, name it as the weight with columns"
        )
    return threshold


def describe_likes(threshold: float | None) -> str:
    if threshold is None:
        return "any row whose weight is not 0"
    return "a rating above 0" if threshold == ABOVE_ZERO else f"a rating of at least {threshold:g}"


def select_likes(
    graph: HeteroData, min_rating: float | None, keeps_rest: bool = False
) -> HeteroData:
    """The graph with only its likes. Without ratings, those are the rows whose weight is not 0.

    With ``keeps_rest`` the other rows become ``dislikes`` edges.
    """
    events = graph[RATES]
    if "rating" in events and len(events.rating):
        is_like = events.rating >= like_threshold(graph, min_rating, asks=False)
    elif "weight" in events:
        is_like = events.weight > 0
    else:
        return graph
    if is_like.all():
        return graph
    likes = select_events(graph, is_like)
    if keeps_rest:
        rest = select_events(graph, ~is_like)[RATES]
        likes[DISLIKES].update(
            {name: rest[name] for name in ("edge_index", "time") if name in rest}
        )
    return likes


def zero_is_unrated(graph: HeteroData, min_rating: float | None) -> bool:
    """Whether a 0 marks an item as seen and not rated, as in Book-Crossing and Goodreads.

    That is in doubt where 0 is the commonest value of a scale, and ``min_rating`` then settles it.
    """
    rating = graph[RATES].rating
    if float(rating.min()) != 0:
        return False
    counts = rating.unique(return_counts=True)[1]
    if not 3 < len(counts) <= 101 or counts[0] <= counts[1:].max():
        return False
    if min_rating is None:
        raise InputError(
            f"{int(counts[0]):,} of {len(rating):,} ratings are 0, which could be the lowest "
            "rating or mean 'not rated'; give min_rating=0 to predict zeros, or a min_rating "
            "above 0 to leave them out (--min-rating)"
        )
    return min_rating > 0


def without_zeros(graph: HeteroData) -> HeteroData:
    return select_events(graph, graph[RATES].rating != 0) if "rating" in graph[RATES] else graph
