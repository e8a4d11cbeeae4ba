"""What counts as a like, and what as a rating."""

import pytest

import graphrec
from graphrec import InputError
from tests.helpers import graph_of


def opinions(like, dislike, name="rating"):
    """Everyone likes three staples. Ten users like item 3, and thirty dislike item 4."""
    rows = [(user, item, like) for user in range(40) for item in range(3)]
    rows += [(user, 3, like) for user in range(10)] + [(user, 4, dislike) for user in range(30)]
    return graph_of(rows, f"user item {name}")


@pytest.mark.parametrize(
    ("like", "dislike", "name", "threshold"),
    [
        (5, 2, "stars", 2.5),
        (10, 4.5, "rating", 5),
        (2, -3, "rating", 1),
        (True, False, "liked", 0.5),
        (80, 0, "score", pytest.approx(0, abs=1e-30)),
        (2, 0, "clicks", None),
    ],
)
def test_a_dislike_is_no_like_in_training_or_testing(like, dislike, name, threshold, tmp_path):
    graphrec.fit("ItemPop", opinions(like, dislike, name)).save(tmp_path / "model")
    recommender = graphrec.load(tmp_path / "model")
    assert recommender.training.min_rating == threshold
    assert recommender.recommend(39).item.tolist() == [3]
    test = graph_of([(38, 3, like), (39, 3, dislike)], f"user item {name}")
    assert graphrec.evaluate(recommender, test).per_user.index.tolist() == [38]


@pytest.mark.parametrize(("like", "low", "min_rating"), [(5, 2.5, None), (80, 1, None), (5, 0, 0)])
def test_low_values_that_are_likes(like, low, min_rating):
    recommender = graphrec.fit("ItemPop", opinions(like, low), min_rating=min_rating)
    assert recommender.recommend(39).item.tolist() == [4, 3]


def test_the_threshold_is_reported(caplog):
    caplog.set_level("INFO", "graphrec.training")
    graphrec.fit("ItemPop", opinions(5, 1))
    assert caplog.messages == [
        "ranking from 130 likes in 160 rows; a like is a rating of at least 2.5"
    ]


def test_where_most_rows_would_be_lost_it_asks():
    counts = opinions(1, 8)
    with pytest.raises(InputError, match="130 of 160 rows are none; say which are with min_rating"):
        graphrec.fit("ItemPop", counts)
    assert graphrec.fit("Biases", counts).task == "rating"
    assert graphrec.fit("ItemPop", opinions(0, 1)).recommend(39).item.tolist() == [4]


def test_a_commonest_rating_of_zero_must_be_explained():
    rows = [
        (u, i, (9 if i == 0 else 4 + u % 4) * ((u + i) % 3 == 0))
        for u in range(60)
        for i in range(6)
    ]
    graph = graph_of(rows, "user item rating")
    with pytest.raises(InputError, match="240 of 360 ratings are 0"):
        graphrec.fit("Biases", graph)
    for min_rating, expected, tested in (0, 3, 360), (1, 9, 120):
        recommender = graphrec.fit("Biases", graph, min_rating=min_rating).refit(graph)
        assert round(recommender.predict([(u, 0) for u in range(60)]).score.mean()) == expected
        assert graphrec.evaluate(recommender, graph).counts["rows"] == tested
        assert recommender.recommend(1).empty  # a 0 still counts as seen
