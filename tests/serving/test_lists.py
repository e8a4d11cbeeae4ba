"""Allow and deny lists, similar nodes, exported vectors and the index."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import graphrec
from graphrec import InputError
from graphrec.datasets import generate
from graphrec.models import EASE, IALS, MAGN, NCF, Blend, ItemPop
from tests.helpers import graph_of

USERS = ["user1", "user2", "stranger"]
SOME = [f"item{n}" for n in range(0, 160, 3)]


@pytest.fixture(
    scope="module",
    params=[IALS(), EASE(), NCF(), Blend(members=(IALS(), MAGN()), weights=(1, 2))],
    ids=lambda model: type(model).__name__,
)
def fitted(request, parts):
    return graphrec.fit(request.param, parts[0], epochs=3)


def assert_top_5(found, fitted, is_permitted):
    every = fitted.recommend(USERS, k=1000)
    kept = every[[is_permitted(*pair) for pair in zip(every.user, every.item, strict=True)]]
    expected = kept.groupby("user", sort=False).head(5)
    assert found.user.tolist() == expected.user.tolist()
    assert all(map(is_permitted, found.user, found.item))
    np.testing.assert_allclose(found.score, expected.score, rtol=1e-4, atol=1e-5)


def test_lists_for_everyone(fitted):
    best = fitted.recommend("user1", k=3).item.tolist()
    assert_top_5(fitted.recommend(USERS, 5, deny=best), fitted, lambda _, item: item not in best)
    found = fitted.recommend(USERS, 5, allow=[*SOME, "unknown"], deny=SOME[:9])
    assert_top_5(found, fitted, lambda _, item: item in SOME[9:])
    assert fitted.recommend(USERS, allow=[]).empty
    with pytest.raises(InputError, match="deny must be ids"):
        fitted.recommend(USERS, deny=[("user1", "item1")])


def test_lists_for_each_user(fitted, tmp_path):
    own = {"user1": SOME, "stranger": SOME[:3]}
    table = pd.Series(own).explode().rename_axis("user").reset_index(name="item")
    table.to_csv(tmp_path / "own.csv", index=False, header=False)
    for given in own, pd.Series(own), table, tmp_path / "own.csv":
        found = fitted.recommend(USERS, 5, allow=given, deny=SOME[1])
        assert_top_5(
            found, fitted, lambda user, item: item in own.get(user, []) and item != SOME[1]
        )
        found = fitted.recommend(USERS, 5, deny=given)
        assert_top_5(found, fitted, lambda user, item: item not in own.get(user, []))


@pytest.mark.parametrize(
    "text", ["item0\nitem3\n", "Item ID\nitem0\n\nitem3", "item,why\nitem0,a\nitem3,b"]
)
def test_a_file_of_items(text, parts, tmp_path):
    (tmp_path / "list.csv").write_text(text)
    recommender = graphrec.fit(ItemPop(), parts[0])
    assert set(recommender.recommend("new", allow=tmp_path / "list.csv").item) == {"item0", "item3"}
    with pytest.raises(InputError, match="pathlib.Path"):
        recommender.recommend("new", deny=str(tmp_path / "list.csv"))


def test_similar_items_share_a_genre(fitted, tables):
    genre = tables.knowledge.query("relation == 'genre'").set_index("head")["tail"]
    genre.index = genre.index.str.replace("work", "item")
    found = fitted.similar_items(SOME, k=3)
    assert len(found) == 3 * len(SOME) and (found.item != found.similar).all()
    assert (found.item.map(genre) == found.similar.map(genre)).mean() > 0.5
    with pytest.raises(InputError, match="does not know the user 'nobody'"):
        fitted.similar_users("nobody")


def test_without_vectors_similarity_is_the_cosine_of_who_has_what():
    recommender = graphrec.fit(ItemPop(), graph_of([*map(tuple, ["ax", "ay", "bx", "cz"])]))
    for found in recommender.similar_users("a"), recommender.similar_items("x"):
        assert found.score.tolist() == pytest.approx([0.5**0.5])


def test_exported_vectors_give_the_scores(fitted):
    if isinstance(fitted.model, EASE):
        with pytest.raises(InputError, match="no vectors"):
            fitted.embeddings()
        return
    user, item = fitted.embeddings("user"), fitted.embeddings("item")
    assert (len(user), len(item)) == fitted.model.sizes[:2]
    if not isinstance(fitted.model, NCF):
        scores = fitted.predict([(each, "item4") for each in user.index]).score
        np.testing.assert_allclose(user @ item.loc["item4"], scores, rtol=1e-4, atol=1e-4)


def test_the_index_finds_the_share_that_it_reports():
    exact = graphrec.fit(IALS(factors=16), generate(1500, 4000, 40_000, groups=20).graph())
    indexed = exact.indexed(recall=0.8)
    true, found = (each.recommend(k=20) for each in (exact, indexed))
    assert len(found) == len(true) and 0.75 < indexed.index.recall < 1
    recall = len(found.merge(true, on=["user", "item"])) / len(true)
    assert recall == pytest.approx(indexed.index.recall, abs=0.03)
    for users, k in ("stranger", 5), ("user1", 5000):
        pd.testing.assert_frame_equal(indexed.recommend(users, k), exact.recommend(users, k))


def test_on_macos_two_openmp_runtimes_are_refused(parts, monkeypatch):
    recommender = graphrec.fit(IALS(), parts[0], epochs=1)
    monkeypatch.setattr(
        "graphrec.serving.index.sys", SimpleNamespace(platform="darwin", modules=["torch"])
    )
    graphrec.serving.index._faiss.cache_clear()
    monkeypatch.setattr("graphrec.serving.index._shares_openmp", lambda: False)
    with pytest.raises(InputError, match="each bring their own OpenMP"):
        recommender.indexed()
