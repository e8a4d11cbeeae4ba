"""Files of release 0.1.0, after two epochs on ``generate(users=40, items=30, events=500)``."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import graphrec
from graphrec.datasets import generate
from tests.helpers import graph_of

FOLDER = Path(__file__).with_name("format-1")
EXPECTED = pd.read_csv(FOLDER / "expected.csv").query("call == 'recommend'")


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.graphrec")), ids=lambda path: path.stem)
def test_it_opens_whole(path, tmp_path):
    released, expected = graphrec.load(path), EXPECTED[EXPECTED.file == path.stem]
    released.save(tmp_path / "again")
    for recommender in released, graphrec.load(tmp_path / "again"):
        found = recommender.recommend(["user1", "user2", "user3", "nobody"], k=5)
        np.testing.assert_allclose(found.score, expected.score, atol=1e-3)
        np.testing.assert_allclose(recommender.predict(expected).score, expected.score, atol=1e-3)
        assert found.fallback.tolist() == expected.fallback.tolist()
        assert len(recommender.recommend_for(["item3", "item5"], k=5)) == 5
        assert len(recommender.similar_items("item3", k=2)) == 2
        assert not recommender.explain("user1", "item3").fallback
    assert len(released.refit(generate(40, 30, 500).graph()).recommend("user1", k=2)) == 2


@pytest.mark.parametrize("name", ["rating", "weight"])
def test_it_keeps_its_rule_that_every_row_is_a_like(name, tmp_path):
    graphrec.load(FOLDER / "EASE.graphrec").save(tmp_path / "again")
    test = graph_of([("user1", "new", 5), ("user2", "new", 0)], f"user item {name}")
    assert graphrec.evaluate(graphrec.load(tmp_path / "again"), test).counts["likes"] == 2


def test_its_least_squares_fold_in_exactly():
    released = graphrec.load(FOLDER / "IALS.graphrec")
    item, likes = released.embeddings("item"), len(released.evidence.profiles.items.columns)
    side = (len(item) * len(released.embeddings("user"))) ** 0.5
    missed = 1.2 * likes**0.5 / side
    ridge = 0.8 * (likes / side) ** 0.5 / (missed * side) * (1 + missed * len(item))
    own = item.loc["item3"]
    system = missed * item.T @ item + np.outer(own, own) + ridge * np.eye(len(own))
    found = released.recommend_for("item3")
    np.testing.assert_allclose(
        found.score, item.loc[found.item] @ np.linalg.solve(system, own), 1e-3
    )
