"""The suite that every model inherits by being exported from ``graphrec.models``."""

from copy import copy

import numpy as np
import pandas as pd
import pytest
import torch

import graphrec
from graphrec.data import RATES
from graphrec.models import Biases, ItemPop, RecentPop
from graphrec.models.registry import built_in_models
from tests.helpers import graph_of, rows_of

MODELS = built_in_models()
DEFAULTS = {f"{name}-{task}": (cls(), task) for name, cls in MODELS.items() for task in cls.tasks}
PUBLISHED = {
    f"{name}.paper": (cls.paper(), cls.tasks[0]) for name, cls in MODELS.items() if cls.published
}
CASES = DEFAULTS | PUBLISHED


def briefly(case, graph, **options):
    model, task = CASES[case]
    return graphrec.fit(model, graph, task=task, epochs=2, **options)


def same_weights(one, other):
    ours, theirs = (each.model.state_dict() | each.scorer.state for each in (one, other))
    return ours.keys() == theirs.keys() and all(torch.equal(ours[k], theirs[k]) for k in ours)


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
    if case in PUBLISHED and "factors" in model.settings and task == "ranking":
        model = model.with_settings(factors=8)  # and so do their widths
    if case in PUBLISHED and "widths" in model.settings:
        model = model.with_settings(widths=(32, 16), batch_size=256)
    if case in PUBLISHED and "solver" in model.settings:
        model = model.with_settings(factors=min(4, model.factors), batch_size=256, wait=50)
    if case in PUBLISHED and model.needs_time:
        model = model.with_settings(wait=15)  # few steps an epoch, and a slow start
    epochs = min(model.epochs, 100)
    found = graphrec.evaluate(
        graphrec.fit(model, train, valid=valid, task=task, epochs=epochs), test
    )
    if task == "rating":
        floor = 1.0 if isinstance(model, Biases) else 0.85 if case in DEFAULTS else 0.95
        assert found["rmse"] < floor * test[RATES].rating.std()
    else:
        popular = graphrec.evaluate(graphrec.fit(ItemPop(), train, valid=valid), test)["ndcg@10"]
        floor = (
            0.85 if isinstance(model, ItemPop | RecentPop) else 1.4 if case in DEFAULTS else 0.95
        )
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
    model = model.with_settings(**{name: values[0] for name, values in model.choices().items()})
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
    pd.testing.assert_frame_equal(loaded.recommend(), fitted.recommend())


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


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_it_trains_on_a_gpu_and_serves_anywhere(case, parts, pairs, tmp_path):
    trained = briefly(case, parts[0], valid=parts[1], device="cuda")
    trained.save(tmp_path / "model")
    for device in "cpu", "cuda":
        found = graphrec.load(tmp_path / "model", device=device).predict(pairs)
        np.testing.assert_allclose(found.score, trained.predict(pairs).score, rtol=1e-3, atol=1e-3)
