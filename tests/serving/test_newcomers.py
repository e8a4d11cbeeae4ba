import pandas as pd
import pytest

import graphrec
from graphrec import InputError
from graphrec.datasets import generate
from tests.helpers import rows_of


@pytest.fixture(scope="module")
def world():
    """Every sixth user is a newcomer. Their later half is what there is to find."""
    tables = generate(users=420, items=160, events=9000, groups=4, drift=0)
    events, trust = tables.interactions.drop_duplicates(["user", "item"]), tables.trust
    new = events.user.unique()[::6]
    is_later = events.user.isin(new) & (events.time > events.time.median())
    known = events[~events.user.isin(new)]
    without = tables.graph(interactions=known, trust=trust[~trust.isin(new).any(axis=1)])
    return without, events[events.user.isin(new) & ~is_later], events[is_later], trust, tables


def hits(lists, later):
    return len(lists.merge(later, on=["user", "item"]))


@pytest.mark.parametrize(
    "name", ["IALS", "EASE", "MAGN", "MAMF", "NCF", "NAIS", "KGCMC", "DriftLSTM", "GRU4Rec"]
)
def test_items_or_friends_give_a_personal_list(name, world):
    without, given, later, trust, _ = world
    recommender = graphrec.fit(name, without, epochs=10)
    found = {"items": [], "friends": [], "nothing": []}
    for user, items in given.groupby("user").item:
        asked = {"items": items, "friends": trust.trustee[trust.truster == user]}
        for way, lists in found.items():
            own = {way: asked[way]} if way in asked else {}
            lists.append(recommender.recommend_for(**own, deny=items).assign(user=user))
    by_items, by_friends, popular = (hits(pd.concat(each), later) for each in found.values())
    assert by_items > 1.5 * popular and by_friends > 1.3 * popular


@pytest.mark.parametrize("name", ["ARMF", "GCMC"])
def test_ratings_are_predicted_nearly_as_if_trained_on(name, world):
    without, given, later, _, tables = world
    everyone = tables.graph(interactions=tables.interactions.drop(later.index))
    folded, trained = (
        graphrec.fit(name, each, task="rating", epochs=25) for each in (without, everyone)
    )
    scores = pd.concat(
        folded.recommend_for(rows.item, rows.rating, k=200).assign(user=user)
        for user, rows in given.groupby("user")
    )
    both = later.assign(trained=trained.predict(later).score).merge(scores, on=["user", "item"])
    ours, theirs = (
        ((both[each] - both.rating) ** 2).mean() ** 0.5 for each in ("score", "trained")
    )
    assert ours < 1.15 * theirs and ours < 0.8 * both.rating.std()


@pytest.fixture(scope="module")
def ranker(parts):
    return graphrec.fit("ials", parts[0], min_rating=4)


def test_a_low_rating_is_seen_and_is_no_like(ranker):
    expected = ranker.recommend_for("item1", deny="item2", k=200)
    for ratings in [5, 1], {"item1": 5, "item2": 1}:
        items = None if isinstance(ratings, dict) else ["item1", "item2"]
        pd.testing.assert_frame_equal(ranker.recommend_for(items, ratings, k=200), expected)


def test_with_nothing_known_the_list_is_the_marked_fallback(ranker, caplog):
    found = ranker.recommend_for(["no such item"], friends="nobody")
    pd.testing.assert_frame_equal(found, ranker.recommend("stranger").drop(columns="user"))
    assert "left out 2 id(s)" in caplog.text and found.fallback.all()


@pytest.mark.parametrize("ratings", [[1, 2], ["good"], [float("inf")]])
def test_bad_ratings_are_refused(ranker, ratings):
    with pytest.raises(InputError, match="ratings must be"):
        ranker.recommend_for(["item1"], ratings)


@pytest.mark.parametrize("name", ["IALS", "EALS"])
def test_least_squares_folds_in_exactly(name, parts):
    recommender = graphrec.fit(name, parts[0], epochs=40, min_rating=1)
    for user in "user1", "user2", "user3":
        items = [row[1] for row in rows_of(parts[0]) if row[0] == user]
        trained = recommender.recommend(user, k=200).set_index("item").score
        folded = recommender.recommend_for(items, k=200).set_index("item").score
        assert (trained - folded).abs().max() < 0.02 * trained.max()
