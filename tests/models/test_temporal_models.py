from copy import copy
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import torch

import graphrec
from graphrec import InputError
from graphrec.data import ITEM_WINDOW, RATES, USER_WINDOW
from graphrec.datasets import generate
from graphrec.models import EASE, RRN, DriftLSTM, GRU4Rec, RecentPop
from graphrec.training import Batches
from graphrec.transforms import TimeWindows
from tests.helpers import graph_of, rows_of, trained_part

DAY = 86_400
every_model = pytest.mark.parametrize(
    "model",
    [DriftLSTM(), DriftLSTM.paper(), RRN(), GRU4Rec(), RecentPop(memory=0.1)],
    ids=["DriftLSTM", "DriftLSTM.paper", "RRN", "GRU4Rec", "RecentPop"],
)


def timed(rows):
    return graph_of(rows, "user item time")


def test_windows_have_their_own_widths_and_end_strictly_before_the_moment():
    graph = timed([(0, item, time) for item, time in enumerate([3, 4, 7, 8, 9, 10, 10, 11])])
    windows = TimeWindows(user_width=1, item_width=3, steps=2, at=10)(graph)
    assert windows[USER_WINDOW].edge_index.tolist() == [[3, 4], [0, 0]]
    assert windows[USER_WINDOW].step.tolist() == [0, 1]
    assert windows[ITEM_WINDOW].edge_index[1].tolist() == [1, 2, 3, 4]
    assert windows[ITEM_WINDOW].step.tolist() == [0, 1, 1, 1]
    assert TimeWindows(1, 1)(graph)[USER_WINDOW].edge_index[0, -1] == 7


@every_model
@torch.no_grad()
def test_changing_the_future_changes_no_state(model, parts):
    whole = trained_part(parts[0], model)
    graph, changed = copy(whole), copy(whole)
    model, time = graphrec.fit(model, graph, epochs=1, min_rating=1).model, graph[RATES].time
    graph.moment = changed.moment = int(time.sort().values[3000])
    (user, item), is_past = graph[RATES].edge_index, time < graph.moment
    changed[RATES].edge_index = torch.stack([user, item.where(is_past, item.flip(0))])
    torch.testing.assert_close(model(graph), model(changed), rtol=0, atol=0)
    assert any(not torch.equal(part, model(graph)[name]) for name, part in model(whole).items())


def test_no_target_is_in_its_own_batchs_windows(parts):
    model, graph = DriftLSTM(batch_size=100), parts[0]
    model.setup(graph)
    gaps = [
        graph[RATES].time[batch.edges].min() - own.moment for own, batch in Batches(model, graph)
    ]
    assert len(gaps) > 10 and min(gaps) >= 0


@every_model
def test_a_saved_model_ranks_for_any_moment(model, parts, tmp_path):
    fitted = graphrec.fit(model, parts[0], epochs=2)
    fitted.save(tmp_path / "model")
    loaded, users = graphrec.load(tmp_path / "model"), ["user1", "nobody"]
    spring = loaded.recommend(users, at="2024-04-01")
    pd.testing.assert_frame_equal(spring, fitted.recommend(users, at=pd.Timestamp("2024-04-01")))
    assert not spring.equals(loaded.recommend(users))
    end = int(parts[0][RATES].time.max()) + 1
    pd.testing.assert_frame_equal(loaded.recommend(users, at=end), loaded.recommend(users))
    for moment in "2024-01-02", "2100-01-01":
        assert np.isfinite(loaded.recommend(users, at=moment).score).sum() == 20


def test_recent_popularity_halves_with_each_half_life():
    graph = timed([("a", "old", 0), ("b", "old", 0), ("c", "old", 0), ("d", "new", 2 * DAY - 1)])
    lists = graphrec.fit(RecentPop(half_life=1), graph).recommend("nobody")
    assert lists.item.tolist() == ["new", "old"]
    assert lists.score.tolist() == pytest.approx([1, 0.75], rel=1e-4)


def test_validation_events_become_the_past():
    train = timed([("a", "x", 0), ("b", "x", 1), ("c", "y", 2)])
    valid = timed([("a", "y", 9 * DAY), ("stranger", "y", 9 * DAY), ("b", "unheard of", 9 * DAY)])
    best = graphrec.fit(RecentPop(half_life=1), train, valid=valid).recommend("nobody").iloc[0]
    assert (best["item"], best.score) == ("y", pytest.approx(2, abs=0.01))


def test_it_follows_tastes_that_drift():
    graph = generate(500, 200, 20_000, drift=1).graph()

    # On its own, the long-term term needs less shrinkage to be a fair rival.
    static_term = DriftLSTM(steps=0, trend=False, shrinkage=3)

    def gain():
        train, test = graphrec.split(graph, sizes=(0.9, 0.1))
        whole, static = (
            graphrec.evaluate(graphrec.fit(model, train, epochs=n), test)["ndcg@10"]
            for model, n in ((DriftLSTM(), 5), (static_term, 12))
        )
        return whole / static

    assert gain() > 1.2
    graph[RATES].time = graph[RATES].time[torch.randperm(20_000)]
    assert gain() < 1.1


@pytest.mark.parametrize("chosen", [slice(0, 1), slice(300, -300), slice(600, None)])
def test_stray_dates_and_crowded_moments_leave_the_bins_sensible(chosen, tables):
    graph = tables.graph()
    time = graph[RATES].time
    time[chosen] = 0 if chosen.start == 0 else time[chosen][0].item()
    widths = graphrec.fit(DriftLSTM(), graph, epochs=1).model.widths
    assert DAY < widths[0] < 366 * DAY


def test_seen_and_new_users_are_reported_apart():
    train = timed([("a", "x", 1), ("b", "x", 2), ("b", "y", 3), ("c", "z", 0)])
    test = timed([("a", "y", 4), ("new", "z", 5)])
    found = graphrec.evaluate(graphrec.fit(RecentPop(memory=1), train), test, metrics="hr@1")
    assert found == {"hr@1": 0.5, "hr@1_seen": 1, "hr@1_new": 0}
    assert (found.counts["users_seen"], found.counts["users_new"]) == (1, 1)


def test_what_has_no_time_is_refused(parts):
    with pytest.raises(InputError, match="needs a time column"):
        graphrec.fit(DriftLSTM(), graph_of([("a", "x")]))
    with pytest.raises(InputError, match="needs times too"):
        graphrec.fit(DriftLSTM(), parts[0], valid=graph_of([("user1", "item1")]))
    with pytest.raises(InputError, match="needs a model over time"):
        graphrec.fit(EASE.paper(), parts[0]).recommend(at="2024-01-01")
    with pytest.raises(InputError, match="not a date"):
        graphrec.fit(RecentPop(memory=1), parts[0]).recommend(at="soon")


def test_a_file_of_reviews_in_yelps_layout(tmp_path):
    reviews = pd.DataFrame(
        {
            "review_id": ["r1", "r2"],
            "user_id": ["mh_-eMZ6", "-OyoGAe7"],
            "business_id": ["XQfwVwDr", "7ATYjTIg"],
            "stars": [3.0, 5.0],
            "useful": [0, 1],
            "text": ["Fine,\nreally", "Good"],
            "date": ["2018-07-07 22:09:11", "2012-01-03 15:28:18"],
        }
    )
    reviews.to_json(tmp_path / "reviews.json", orient="records", lines=True)
    graph = graphrec.build_graph(tmp_path / "reviews.json")
    assert graph[RATES].time.tolist() == [1531001351, 1325604498]
    assert graph[RATES].rating.tolist() == [3, 5]
    assert sorted(graph["item"].raw_id) == ["7ATYjTIg", "XQfwVwDr"]


def test_gru4rec_serves_a_newcomer_as_it_does_a_user_with_that_sequence(parts):
    recommender = graphrec.fit(GRU4Rec(), parts[0], epochs=2, min_rating=0)
    events = sorted((time, item) for user, item, _, time in rows_of(parts[0]) if user == "user3")
    found = recommender.recommend_for([item for _, item in events])
    pd.testing.assert_frame_equal(found, recommender.recommend("user3").drop(columns="user"))


@pytest.mark.parametrize(
    ("model", "name"), [(GRU4Rec.paper(), "bias"), (DriftLSTM.paper(), "user_offset")]
)
def test_the_published_biases_are_learnt(model, name, parts):
    assert getattr(graphrec.fit(model, parts[0], epochs=1).model, name).std() > 0


@pytest.mark.parametrize("model", [DriftLSTM(), DriftLSTM.paper()], ids=["default", "paper"])
def test_the_lstm_reads_a_newcomers_items(model, parts):
    recommender, read = graphrec.fit(model, parts[0], epochs=1), []
    recommender.model.encoders["user"].register_forward_hook(lambda _, x, __: read.append(x[0]))
    recommender.recommend_for(["item1", "item2"])
    ((bins,),) = read
    assert bins[-1].any() and not bins[:-1].any()


def test_users_who_rate_in_one_burst_teach_it_and_no_target_carries_a_message(tables):
    rows = tables.interactions.drop_duplicates(["user", "item"])[["user", "item"]]
    graph = graphrec.build_graph(rows.assign(time=DAY * pd.factorize(rows.user)[0]))
    train, valid, _ = graphrec.split(graph, by="user")
    ours, popular = (
        graphrec.fit(model, train, valid=valid, epochs=8).history["ndcg@10"].max()
        for model in (DriftLSTM(), RecentPop(memory=1))
    )
    assert ours > 1.5 * popular

    model, seen = DriftLSTM(), []
    model.setup(train)
    with patch("graphrec.models.base.usual_loss", lambda _, *step: seen.append(step) or 0):
        model.loss(*next(iter(Batches(model, train))))
    ((marked, batch),) = seen
    shown, targets = marked[RATES].shown.T.tolist(), train[RATES].edge_index[:, batch.edges].T
    assert any(user >= 0 for user, _ in shown) and not any(x in shown for x in targets.tolist())
