"""The suite that every model inherits by being exported from ``graphrec.models``."""

from copy import copy, deepcopy
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch

import graphrec
from graphrec.data import RATES, TRUSTS
from graphrec.data.events import merge_repeats, select_events
from graphrec.models import KGCMC, Biases, ItemPop, RecentPop
from graphrec.training import Batches
from tests.helpers import (
    CASES,
    DEFAULTS,
    PUBLISHED,
    graph_of,
    rows_of,
    same_weights,
    weights_and_state,
)


def briefly(case, graph, **options):
    model, task = CASES[case]
    return graphrec.fit(model, graph, task=task, epochs=2, **options)


@pytest.fixture(scope="module", params=CASES)
def case(request):
    return request.param


@pytest.fixture(scope="module")
def fitted(case, parts):
    return briefly(case, parts[0])


@pytest.fixture(scope="module")
def pairs(parts):
    return [row[:2] for row in rows_of(parts[2])]


def test_it_learns_the_planted_structure(case, parts):
    (model, task), (train, valid, test) = CASES[case], parts
    if case in PUBLISHED and getattr(model, "learning_rate", 1) < 0.005:
        model = model.with_settings(learning_rate=0.005)  # the papers' rates suit larger data
    is_narrowed = task == "ranking" and "factors" in model.settings and type(model) is not KGCMC
    if case in PUBLISHED and is_narrowed:
        model = model.with_settings(factors=8)  # and so do their widths
    if case in PUBLISHED and "widths" in model.settings:
        model = model.with_settings(widths=(32, 16), batch_size=256)
    if case in PUBLISHED and "solver" in model.settings:
        model = model.with_settings(factors=min(4, model.factors), batch_size=256, patience=50)
    if case in PUBLISHED and model.needs_time:
        model = model.with_settings(patience=15)  # few steps an epoch, and a slow start
    epochs = min(model.epochs, 100)
    found = graphrec.evaluate(
        graphrec.fit(model, train, valid=valid, task=task, epochs=epochs), test
    )
    if task == "rating":
        floor = 1.0 if isinstance(model, Biases) else 0.85 if case in DEFAULTS else 0.95
        assert found["rmse"] < floor * test[RATES].rating.std()
    else:
        popular = graphrec.evaluate(graphrec.fit(ItemPop(), train, valid=valid), test)["ndcg@10"]
        floor = 0.85 if isinstance(model, ItemPop | RecentPop) else 1.4
        assert found["ndcg@10"] >= floor * popular > 0.08


def test_the_same_seed_gives_the_same_model_and_leaves_torch_alone(case, fitted, parts):
    torch.manual_seed(123)
    before = torch.get_rng_state()
    assert same_weights(briefly(case, parts[0]), fitted)
    assert torch.equal(torch.get_rng_state(), before)


def test_held_out_data_changes_no_weight(case, parts):
    train, valid, _ = parts
    scrambled = copy(valid)
    user, item = valid[RATES].edge_index
    scrambled[RATES].edge_index = torch.stack([user, item.roll(7)])
    scrambled[RATES].rating = 6 - valid[RATES].rating
    model, task = CASES[case]
    (built := model.with_settings()).setup(merge_repeats(train), task)
    choices = model.choices() | built.late_choices()
    model = model.with_settings(**{name: values[0] for name, values in choices.items()})
    one, other = (
        graphrec.fit(model, train, valid=each, task=task, epochs=1) for each in (valid, scrambled)
    )
    if model.needs_time:  # its state is meant to take in the validation events
        torch.testing.assert_close(one.model.state_dict(), other.model.state_dict(), rtol=0, atol=0)
    else:
        assert same_weights(one, other)


def test_a_saved_model_serves_the_same(fitted, pairs, tmp_path):
    fitted.save(tmp_path / "model")
    loaded = graphrec.load(tmp_path / "model")
    assert repr(loaded) == repr(fitted)
    assert same_weights(loaded, fitted)
    pairs = [*pairs, ("nobody", "item1"), ("user1", "nothing")]
    pd.testing.assert_frame_equal(loaded.predict(pairs), fitted.predict(pairs))
    for ask in (
        lambda each: each.recommend(),
        lambda each: each.recommend_for(["item1", "item2"], [5, 2], ["user4"]),
        lambda each: each.explain("user3", "item9").table,
        lambda each: each.similar_items("item1"),
        lambda each: each.similar_users("user1"),
    ):
        pd.testing.assert_frame_equal(ask(loaded), ask(fitted))


def test_lists_hold_the_best_predictions_and_nothing_seen(fitted, parts):
    seen = {item for user, item, *_ in rows_of(parts[0]) if user == "user3"}
    scores = fitted.predict([("user3", item) for item in parts[0]["item"].raw_id])
    scores = scores[~scores.item.isin(seen) & ~scores.fallback]
    best = fitted.recommend("user3", k=7)
    assert best["rank"].tolist() == list(range(1, 8))
    assert not best.item.isin(seen).any()
    np.testing.assert_allclose(best.score, scores.score.nlargest(7), rtol=1e-4, atol=1e-5)
    among_all = fitted.recommend(k=7).query("user == 'user3'")
    np.testing.assert_allclose(among_all.score, best.score, rtol=1e-4, atol=1e-5)


def test_a_newcomer_is_served_and_no_weight_changes(fitted):
    items, before = (
        ["item3", "item50", "item7"],
        deepcopy(weights_and_state(fitted)),
    )
    for given in (
        {"items": items},
        {"friends": ["user1", "user2"]},
        {"items": items, "friends": "user1"},
    ):
        found = fitted.recommend_for(**given, k=5)
        assert len(found) == 5 and np.isfinite(found.score).all() and not found.fallback.any()
        assert not found.item.isin(given.get("items", [])).any()
    torch.testing.assert_close(weights_and_state(fitted), before, rtol=0, atol=0)


def test_an_effect_is_the_score_with_and_without_the_edge(fitted, parts):
    rows = sorted((row for row in rows_of(parts[0]) if row[0] == "user3"), key=lambda row: row[3])
    ratings = {item: rating for _, item, rating, _ in rows}
    ratings = {item: ratings[item] for item in reversed(dict.fromkeys(r[1] for r in rows[::-1]))}
    trusted = [b for a, b, _ in rows_of(parts[0], TRUSTS) if a == "user3"]
    friends = trusted if TRUSTS in fitted.model.needs + fitted.model.uses else []
    item = fitted.recommend("user3", k=80).item.iloc[-1]  # far from where ratings are clipped

    def score(without=None):
        kept = {each: rating for each, rating in ratings.items() if each != without}
        others = [each for each in friends if each != without]
        return fitted.recommend_for(ratings=kept, friends=others, allow=[item]).score.item()

    table = fitted.explain("user3", item, k=50).table.query("kind != 'fact'")
    assert table.empty == isinstance(fitted.model, ItemPop | RecentPop)
    for reason in table[:1].itertuples():
        assert reason.effect == pytest.approx(score() - score(reason.id), rel=0.01, abs=1e-4)


@pytest.mark.parametrize(
    "name", [n for n, (m, _) in CASES.items() if getattr(m, "descends", False)]
)
def test_it_trains_in_bfloat16(name, parts):
    model, task = CASES[name]
    some = select_events(parts[0], torch.arange(1000))  # many processors only emulate these types
    narrow, wide = (
        graphrec.fit(model, some, task=task, epochs=1, precision=each)
        for each in ("bfloat16", "float32")
    )
    assert narrow.history.loss[0] == pytest.approx(wide.history.loss[0], rel=0.1)
    assert all(weight.dtype == torch.float32 for weight in narrow.model.parameters())


@pytest.mark.parametrize("name", DEFAULTS)
def test_a_killed_run_resumes_to_the_same_weights(name, parts, tmp_path, killed_after):
    model, task = CASES[name]
    fit = partial(graphrec.fit, model, parts[0], valid=parts[1], task=task, epochs=3)
    with killed_after(saves=1):
        fit(checkpoint=tmp_path)
    assert same_weights(fit(checkpoint=tmp_path), fit())


def test_at_most_two_of_our_classes_lie_above_it(case):
    bases = type(CASES[case][0]).__mro__[1:]
    assert sum(base.__module__.startswith("graphrec") for base in bases) <= 2


@pytest.mark.parametrize("name", DEFAULTS)
def test_it_is_an_ordinary_module_in_ones_own_loop(name, parts):
    model, task = CASES[name]
    model, graph = model.with_settings(), merge_repeats(parts[0])
    if task != model.tasks[0]:
        model.setup(graph, task)
    model(graph)
    if model.descends:
        optimizer, losses = torch.optim.Adam(model.parameters(), 0.01), []
        for step in (step for _ in range(3) for step in Batches(model, graph)):
            optimizer.zero_grad()
            (loss := model.loss(*step)).backward()
            for weight in (each for each in model.parameters() if each.grad is not None):
                weight.grad = weight.grad.to_dense()
            optimizer.step()
            losses.append(loss.item())
        assert np.mean(losses[-len(losses) // 3 :]) < np.mean(losses[: len(losses) // 3])
    else:
        model.sweep(graph, torch.Generator())
    users, items = torch.arange(5), torch.arange(7)
    state = model.eval()(graph)
    torch.testing.assert_close(
        model.score(state, users[:, None], items), model.score_all(state, users, items)
    )


def test_every_value_of_the_search_space_is_valid(case):
    model = CASES[case][0]
    for name, values in model.search_space().items():
        assert [model.with_settings(**{name: each}).settings[name] for each in values] == values


def test_unknown_ids_get_a_marked_fallback(fitted):
    asked = [("user1", "item1"), ("nobody", "item1"), ("user1", "nothing"), ("nobody", "nothing")]
    found = fitted.predict(asked)
    assert found.fallback.tolist() == [False, True, True, True]
    assert np.isfinite(found.score).all()
    lists = fitted.recommend(["nobody", "user1", "no one"], k=5)
    assert lists.fallback.tolist() == [True] * 5 + [False] * 5 + [True] * 5
    assert lists.item[:5].tolist() == lists.item[10:].tolist()


@pytest.mark.parametrize(
    "rows",
    [
        [("a", "x", 4.0, 5)],
        [("a", "x", 3.0, 1), ("a", "y", 3.0, 1), ("b", "x", 3.0, 1), ("b", "y", 3.0, 1)],
        [("a", "x", 1.0, 1), ("a", "y", 5.0, 2), ("b", "x", 2.0, 3), ("c", "z", 4.0, 4)],
    ],
    ids=["one row", "everyone has everything", "four rows"],
)
def test_the_smallest_graphs(case, rows):
    graph = graph_of(
        rows,
        "user item rating time",
        trust=pd.DataFrame({"truster": ["a"], "trustee": ["d"]}),
        items=pd.DataFrame({"item": ["x"], "genre": ["noir"]}),
    )
    recommender = briefly(case, graph)
    assert np.isfinite(recommender.predict([("a", "x"), ("d", "x"), ("b", "z")]).score).all()
    assert np.isfinite(recommender.recommend(["a", "b", "d"]).score).all()
    assert "x" not in recommender.recommend("a").item.tolist()
    assert np.isfinite(recommender.recommend_for("x", friends="a", exclude_seen=False).score).all()
    assert np.isfinite(recommender.explain("a", "x").table.effect).all()
