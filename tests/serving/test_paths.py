"""What a trained PathRanker promises of its scores."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import graphrec
from graphrec import InputError
from graphrec.models import Blend, ItemPop, PathRanker


@pytest.fixture(scope="module")
def events(tables):
    events = tables.interactions.sort_values("time").drop_duplicates(["user", "item"])
    return events.assign(weight=np.arange(len(events)) % 7 + 1.0)


@pytest.fixture(scope="module", params=["time", "random"])
def fitted(request, tables, events):
    model = PathRanker(hold_out=request.param, candidates=30, lists=600)
    return graphrec.fit(model, tables.graph(interactions=events))


def test_a_score_depends_on_nothing_else_that_is_asked(fitted, events):
    items = events.item.unique()
    scores = fitted.predict([("user3", item) for item in items]).set_index("item").score
    for options in (
        {"k": 1},
        {"k": 30},
        {"k": 1000},
        {"k": 10, "exclude_seen": False},
        {"k": 1000, "exclude_seen": False},
        {"k": 10, "allow": items[::3]},
        {"k": 10, "allow": {"user3": items[::2], "user4": items}},
        {"k": 25, "deny": scores.nlargest(20).index},
    ):
        found = fitted.recommend(["user1", "user3", "user4"], **options).query("user == 'user3'")
        allowed = options.get("allow", items)
        left = scores[allowed["user3"] if isinstance(allowed, dict) else allowed]
        seen = events.item[events.user == "user3"] if options.get("exclude_seen", True) else []
        left = left.drop([*seen, *options.get("deny", [])], errors="ignore")
        assert found.score.tolist() == scores[found.item].tolist()
        assert found.score.tolist() == left.nlargest(options["k"]).tolist()


@pytest.mark.parametrize("user", ["user3", "user77"])
def test_a_newcomer_gets_exactly_the_list_of_a_user_with_those_edges(user, fitted, tables, events):
    own, friends = events[events.user == user], tables.trust.query("truster == @user").trustee
    found = fitted.recommend_for(own.item, own.rating, friends, k=60, weights=own.weight)
    pd.testing.assert_frame_equal(
        found, fitted.recommend(user, k=60).drop(columns="user"), check_exact=True
    )


def test_at_a_moment_a_user_has_only_the_likes_before_it(fitted, events):
    moment = events.time.quantile(0.5)
    then, now = (
        fitted.recommend("user3", at=at) for at in (moment, events.time.max() + pd.Timedelta("1D"))
    )
    pd.testing.assert_frame_equal(now, fitted.recommend("user3"))
    assert then.score.tolist() != now.score.tolist()
    likes = fitted.scorer.at(int(moment.timestamp())).histories.edges["likes"]
    assert len(likes.columns) == ((events.time < moment) & (events.rating >= 2.5)).sum()


@pytest.mark.parametrize("rank", [0, 100])
def test_an_explanation_walks_along_real_edges(rank, fitted, tables, events):
    item = fitted.recommend("user3", k=101).item[rank]
    paths = fitted.explain("user3", item, k=10_000).paths
    assert paths.share.is_monotonic_decreasing and paths.share.min() > 0
    assert 0.5 < paths.share.sum() < 1.0001 and paths.path.str.contains(rf"\b{item}\b").all()
    said, likes = "; ".join(paths.path), events[events.rating >= 2.5]
    for pattern, table in (r"(\w+) likes (\w+)", likes), (r"(\w+) trusts (\w+)", tables.trust):
        assert set(re.findall(pattern, said)) <= set(map(tuple, table.iloc[:, :2].to_numpy()))
    assert "user3 likes" in said


def test_a_blend_explains_by_the_names_of_its_own_nodes():
    rows = [("ana", "Alien"), *((n, film) for n in ("li", "bo") for film in ("Alien", "Heat"))]
    graph = graphrec.build_graph(pd.DataFrame(rows, columns=["user", "item"]))
    fitted = graphrec.fit(Blend(members=(ItemPop(), PathRanker()), weights=(1, 1)), graph)
    assert "ana likes Alien; those who liked Alien liked Heat" in repr(
        fitted.explain("ana", "Heat")
    )


def test_the_worth_of_paths_is_a_table_and_a_plot(fitted, parts):
    worth = fitted.path_worth()
    assert len(worth.plot().patches) == len(worth.table) >= 7 and "trust" in repr(worth)
    pytest.importorskip("matplotlib.pyplot").close("all")
    with pytest.raises(InputError, match="needs a PathRanker"):
        graphrec.fit(ItemPop(), parts[0]).path_worth()


def test_threads_do_not_disturb_each_other(fitted):
    users = [f"user{n}" for n in range(60)]
    with ThreadPoolExecutor(4) as pool:
        found = pd.concat(pool.map(fitted.recommend, users), ignore_index=True)
    pd.testing.assert_frame_equal(found, fitted.recommend(users), check_exact=True)
