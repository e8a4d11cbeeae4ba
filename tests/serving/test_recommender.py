import numpy as np
import pandas as pd
import pytest

import graphrec
from graphrec import InputError
from tests.helpers import graph_of


@pytest.fixture(scope="module")
def popular():
    """Item n has 4 - n fans, and user 0 has seen everything."""
    rows = [(user, f"i{item}") for item in range(4) for user in range(4 - item)]
    return graphrec.fit("itempop", graph_of(rows))


def test_lists_are_short_where_little_is_left(popular):
    lists = popular.recommend(k=10).groupby("user").item.agg(list).to_dict()
    assert lists == {1: ["i3"], 2: ["i2", "i3"], 3: ["i1", "i2", "i3"]}
    assert popular.recommend(0, k=2, exclude_seen=False).item.tolist() == ["i0", "i1"]


@pytest.mark.parametrize("users", [3, "3", 3.0, [3, "3"], np.array([3]), pd.Series([3, 3])])
def test_a_user_is_matched_by_text_and_listed_once(popular, users):
    lists = popular.recommend(users)
    assert lists.item.tolist() == ["i1", "i2", "i3"]
    assert not lists.fallback.any()


def test_007_is_not_7():
    recommender = graphrec.fit("itempop", graph_of([("007", "x"), ("NA", "y")]))
    asked = [(7, "x"), ("007", "x"), ("NA", "x")]
    assert recommender.predict(asked).fallback.tolist() == [True, False, False]


def test_predictions_keep_the_order_and_the_index(popular):
    pairs = pd.DataFrame({"item": ["i3", "i0", "i3"], "user": [1, 2, 1]}, index=[9, 4, 7])
    assert popular.predict(pairs).score.to_dict() == {9: 1, 4: 4, 7: 1}


def test_nothing_asked_gives_an_empty_table(popular):
    assert list(popular.recommend([])) == ["user", "item", "rank", "score", "fallback"]
    assert popular.predict([]).shape == (0, 4)


@pytest.mark.parametrize("k", [0, -1, 2.5, "3"])
def test_k_must_be_a_count(popular, k):
    with pytest.raises(InputError, match="k must be"):
        popular.recommend(k=k)


def test_ratings_stay_on_their_scale(parts):
    scores = graphrec.fit("biasedmf", parts[0], epochs=10).recommend(k=200).score
    assert 1 <= scores.min() < scores.max() <= 5


def test_strangers_get_what_is_popular_lately():
    old = [(user, "classic", 1_600_000_000 + user) for user in range(30)]
    new = [(user, "novelty", 1_700_000_000 + user) for user in range(20)]
    recommender = graphrec.fit("ials", graph_of(old + new, "user item time"))
    assert recommender.recommend("nobody").item.tolist() == ["novelty", "classic"]
