"""Files of release 0.1.0, after two epochs on ``generate(users=40, items=30, events=500)``."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import graphrec
from graphrec.datasets import generate
from tests.helpers import graph_of

ROOT = Path(__file__).parents[2]
FOLDER = Path(__file__).with_name("format-1")
EXPECTED = pd.read_csv(FOLDER / "expected.csv")


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.graphrec")), ids=lambda path: path.stem)
def test_it_opens_whole(path, tmp_path):
    released, expected = graphrec.load(path), EXPECTED[EXPECTED.file == path.stem]
    expected, newcomer = (
        expected[expected.call == call] for call in ("recommend", "recommend_for")
    )
    released.save(tmp_path / "again")
    for recommender in released, graphrec.load(tmp_path / "again"):
        found = recommender.recommend(["user1", "user2", "user3", "nobody"], k=5)
        np.testing.assert_allclose(found.score, expected.score, atol=1e-3)
        np.testing.assert_allclose(recommender.predict(expected).score, expected.score, atol=1e-3)
        assert found.fallback.tolist() == expected.fallback.tolist()
        found = recommender.recommend_for(["item3", "item5"], k=5)
        assert len(found) == 5
        if "ALS" not in repr(recommender):  # whose fold-in has since become exact
            np.testing.assert_allclose(found.score, newcomer.score, atol=1e-3)
        assert len(recommender.similar_items("item3", k=2)) == 2
        assert not recommender.explain("user1", "item3").fallback
    assert type(released.model).__name__ in repr(released)
    if released.scorer.event_times() is not None:  # which runs the saved weights
        end = int(released.scorer.event_times()[-1]) + 1
        np.testing.assert_allclose(
            released.recommend(at=end).score, released.recommend().score, atol=1e-3
        )
    assert len(released.refit(generate(40, 30, 500).graph()).recommend("user1", k=2)) == 2


@pytest.mark.parametrize("name", ["rating", "weight"])
def test_it_keeps_its_rule_that_every_row_is_a_like(name, tmp_path):
    graphrec.load(FOLDER / "EASE.graphrec").save(tmp_path / "again")
    test = graph_of([("user1", "new", 5), ("user2", "new", 0)], f"user item {name}")
    assert graphrec.evaluate(graphrec.load(tmp_path / "again"), test).counts["likes"] == 2


def test_its_least_squares_fold_in_exactly():
    released = graphrec.load(FOLDER / "IALS.graphrec")
    item, likes = released.embeddings("item"), len(released.edges.profiles.items.columns)
    side = (len(item) * len(released.embeddings("user"))) ** 0.5
    missed = 1.2 * likes**0.5 / side
    ridge = 0.8 * (likes / side) ** 0.5 / (missed * side) * (1 + missed * len(item))
    own = item.loc["item3"]
    system = missed * item.T @ item + np.outer(own, own) + ridge * np.eye(len(own))
    found = released.recommend_for("item3")
    np.testing.assert_allclose(
        found.score, item.loc[found.item] @ np.linalg.solve(system, own), 1e-3
    )


def test_a_model_of_ones_own_opens_with_the_class_that_the_changelog_shows():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "CHANGELOG.md").read_text(), re.DOTALL)
    scope = vars(graphrec.nn) | vars(graphrec.models) | {"__name__": "__main__"}
    exec(next(block for block in blocks if "class OneHop(Model" in block), scope)
    released = graphrec.load(FOLDER / "own" / "OneHop.graphrec")
    assert released.recommend("user1", k=2).score.tolist() == pytest.approx(
        [0.65089, 0.56539], 1e-4
    )
    assert released.recommend_for("item3", k=1).score[0] == pytest.approx(0.98769, 1e-4)
    assert isinstance(released.model, scope["OneHop"])
