import pandas as pd
import pytest
import torch

import graphrec
from graphrec import InputError, build_graph
from graphrec.data import RATES
from graphrec.models import DriftLSTM, RecentPop
from tests.helpers import by_hand, graph_of, rows_of

MOMENTS = ["2024-03-05 09:30", "2024-03-18 21:30"]


def times(cells, name="timestamp", **options):
    frame = pd.DataFrame({"user": 0, "item": range(len(cells)), name: cells})
    seconds = build_graph(frame, **options)[RATES].time.numpy()
    return pd.to_datetime(seconds, unit="s").strftime("%Y-%m-%d %H:%M").tolist()


@pytest.mark.parametrize(
    ("cells", "time_format"),
    [
        (["3/5/2024 9:30 AM", "3/18/2024 9:30 pm"], None),
        (["05.03.24 09:30", "18.03.24 21:30"], None),
        (["Tue Mar 05 10:30:00 +0100 2024", "Mon, 18 Mar 2024 21:30:00 GMT"], None),
        (["March 5th, 2024 at 9:30", "18-Mar-2024 21:30"], None),
        (["20240305T093000Z", "2024-03-18T16:00:00.5-05:30"], None),
        ([202403050930, 202403182130], None),
        (["20240305093000", "20240318213000"], None),
        ([1709631000.25, 1710797400], None),
        ([1709631000 * 10**9, 1710797400 * 10**9], None),
        ([45356 + 9.5 / 24, 45369 + 21.5 / 24], "days"),
        (["24-03-05 09:30", "24-03-18 21:30"], "%y-%m-%d %H:%M"),
        ([50320240930, 180320242130], "%d%m%Y%H%M"),
    ],
)
def test_spellings_with_a_time_of_day(cells, time_format):
    assert times(cells, time_format=time_format) == MOMENTS


def test_a_time_of_day_joins_the_date_beside_it():
    rows = [(0, 0, "9:30", "2024-03-05"), (0, 1, "21:30:00", "2024-03-18")]
    assert graph_of(rows, "user item time date")[RATES].time.tolist() == [1709631000, 1710797400]
    assert times([5032024, 18032024], "date") == ["2024-03-05 00:00", "2024-03-18 00:00"]


@pytest.mark.parametrize(
    ("cells", "name", "message"),
    [
        (["01/02/2024"], "date", r"day or its month first \(2024-02-01 or 2024-01-02\).*%d/%m/%Y"),
        (["24-03-05", "24-03-18"], "date", "day or its year first"),
        (["24/03/05", "24/03/18"], "date", "day or its year first"),
        (["09:30:00"], "time", "has no date"),
        (["5 March", "18 March"], "date", "not a date"),
        (["2024-03-05 09:30 EST"], "date", "not a date"),
        ([20240305, 20240318, 0], "date", "row 2: the time '0'"),
        ([20240305, 20240318, 20241345], "time", "row 2: the time '20241345'"),
        ([1709596800, 1710720000, 1732665600000], "time", "row 2: .* another unit"),
        ([1709596800000, 1710720000000, 1732665600], "time", "row 2: .* another unit"),
        ([45356.5, 45369.5], "timestamp", r"day number \(2024-03-05 12:00:00\) or a count"),
        ([45356, 45369, 0], "date", "row 2: the time '0' is no date"),
    ],
)
def test_a_time_with_no_reading_or_two_is_refused(cells, name, message):
    with pytest.raises(InputError, match=message):
        times(cells, name)


STEPS = (2, 3, 0, 1)


@pytest.mark.parametrize(
    "spell",
    [
        lambda step: 1_700_000_000_000 + 100 * step,
        lambda step: 1_700_000_000 * 10**9 + step,
        lambda step: 1_700_000_000 + step / 10,
        lambda step: f"2023-11-14 22:13:20.{step}",
        lambda step: pd.Timestamp(1_700_000_000 * 10**9 + step),
    ],
)
def test_order_within_a_second_is_kept(spell):
    graph = graph_of([(u, step, spell(step)) for u in range(9) for step in STEPS], "user item time")
    assert set(graph[RATES].time.tolist()) == {1_700_000_000}
    for options in {"by": "last"}, {"by": "time", "sizes": (0.75, 0.25)}, {"at": spell(3)}:
        assert {row[1] for row in rows_of(graphrec.split(graph, **options)[-1])} == {3}
    rated = graph_of([(0, 0, step, spell(step)) for step in STEPS], "user item rating time")
    assert graphrec.data.events.merge_repeats(rated)[RATES].rating.tolist() == [3]


def test_fractions_in_a_graph_built_by_hand():
    graph = by_hand(9, 4, rates=[[user, step] for user in range(9) for step in STEPS])
    graph[RATES].time = torch.tensor(STEPS * 9) / 10
    assert set(graphrec.split(graph, by="last")[-1][RATES].edge_index[1].tolist()) == {3}


def march(*more):
    rows = [
        (
            n % 150,
            ("old" if n < 220 else "new") if n % 2 else f"m{n % 20}",
            f"2024-03-{n // 10 + 1:02}",
        )
        for n in range(300)
    ]
    return graph_of([*rows, *more], "user item date")


@pytest.mark.parametrize("stray", ["9999-12-31", "2042-03-05", "2024-12-03", "1970-01-01"])
def test_a_stray_date_leaves_recency_alone(stray, caplog):
    graph = march((0, "stray", stray))
    assert graphrec.fit(RecentPop(), graph).recommend("nobody", k=1).item.tolist() == ["new"]
    assert (stray in caplog.text) == (stray > "2000")
    bins = [graphrec.fit(DriftLSTM(), each, epochs=1).model.widths for each in (graph, march())]
    assert torch.equal(*bins)


def test_a_moment_to_rank_for():
    recommender = graphrec.fit(RecentPop(half_life=1), march())
    for at, first in ("2024-03-20", "old"), (20240320, "old"), ("2025", "new"):
        assert recommender.recommend("nobody", k=1, at=at).item.tolist() == [first]
    for at in "2024", 2024, "2019-06-01":
        with pytest.raises(InputError, match="no event comes before it"):
            recommender.recommend("nobody", at=at)
    steps = graph_of([(0, "a", 2000), (1, "b", 2030), (2, "b", 2031)], "user item time")
    assert graphrec.fit(RecentPop(half_life=1), steps).recommend(9, 1, at="2024").item[0] == "a"
