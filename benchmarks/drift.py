"""The DriftLSTM paper's experiments: cuts in time, each tested on the next tenth of the events."""

from collections.abc import Iterable
from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData

import graphrec
from benchmarks.figures import lines
from benchmarks.ranking import model_of, tested
from benchmarks.runner import Run, fit_every_row, main, peak_bytes, timed
from graphrec import datasets
from graphrec.data import RATES
from graphrec.models import DriftLSTM

METRICS = ["precision@5", "precision@10", "ndcg@5", "ndcg@10", "map@10", "mrr@10"]
BASELINES = ("PathRanker()", "RecentPop()", "EASE()", "BPRMF()", "GRU4Rec()", "RRN()")


@cache
def parts(data: str, cut: int) -> tuple[HeteroData, ...]:
    """The first ``cut`` events in a hundred, and the next ten. Every row is a like."""
    if data in vars(datasets):
        (graph,) = getattr(datasets, data)()
    else:
        graph = datasets.generate(drift=1.0).graph()
        if data == "shuffled times":
            time = graph[RATES].time
            graph[RATES].time = time[
                torch.from_numpy(np.random.default_rng(0).permutation(len(time)))
            ]
    sizes = [cut / 100, 0.1] + ([0.9 - cut / 100] if cut < 90 else [])
    return graphrec.split(graph, sizes=sizes)[:2]


def _measure(data: str, cut: int, expression: str, quick: bool) -> dict[str, object]:
    """``fit`` stops on the last tenth of the training events, and then learns from them all."""
    figures, users = tested(model_of(expression), *parts(data, cut), quick, metrics=METRICS)
    per_user = users["ndcg@10"].round(3).to_numpy()
    hits = {"scored": np.flatnonzero(per_user).tolist(), "scores": per_user[per_user > 0].tolist()}
    return figures | hits


def _cells(run: Run, cells: Iterable[tuple[str, int, str]]) -> pd.DataFrame:
    return pd.DataFrame(
        run.cell(partial(_measure, *c, run.quick), data=c[0], cut=c[1], model=c[2]) for c in cells
    )


def _means(cells: pd.DataFrame) -> pd.DataFrame:
    shown = cells.columns.intersection([*METRICS, "ndcg@10_seen", "ndcg@10_new", "seconds"])
    return cells.groupby(["data", "model"], sort=False)[shown].mean().reset_index()


def _per_user(cell: pd.Series) -> np.ndarray:
    scores = np.zeros(cell.users)
    scores[cell.scored] = cell.scores
    return scores


def comparison(run: Run) -> pd.DataFrame:
    """Means over cuts. ``ratio`` is DriftLSTM's NDCG@10 over the row's, ``z`` its paired lead."""
    sets, cuts = ["MovieLens100K", "CiaoDVD", "Ciao"], [90, 80, 70]
    cells = _cells(run, product(sets, cuts, ["DriftLSTM()", *BASELINES]))
    table, by_model = _means(cells), cells.groupby(["data", "model"])
    for row in table[table.model != "DriftLSTM()"].itertuples():
        ours, theirs = (by_model.get_group((row.data, m)) for m in ("DriftLSTM()", row.model))
        gaps = [_per_user(ours.iloc[at]) - _per_user(theirs.iloc[at]) for at in range(len(cuts))]
        error = sum(gap.var(ddof=1) / len(gap) for gap in gaps) ** 0.5
        table.loc[row.Index, "ratio"] = ours["ndcg@10"].mean() / theirs["ndcg@10"].mean()
        table.loc[row.Index, "z"] = sum(gap.mean() for gap in gaps) / error
    return table


def planted(run: Run) -> pd.DataFrame:
    """Every generated user may change their favourite genre during the year."""
    models = ["DriftLSTM()", "DriftLSTM(steps=0, trend=False)"]
    models.append("DriftLSTM(steps=0, trend=False, shrinkage=3)")  # alone, it does better so
    return _means(_cells(run, product(["drifting tastes", "shuffled times"], [90], models)))


def sweeps(run: Run) -> pd.DataFrame:
    """Table 3 and figure 2."""
    changes = [f"steps={steps}" for steps in (0, 1, 2, 4, 8)]
    changes += [f"user_days={u}, item_days={i}" for u, i in product((1, 7, 28), repeat=2)]
    models = [f"{form}({x})" for form in ("DriftLSTM", "DriftLSTM.paper") for x in changes]
    table = _means(_cells(run, product(["MovieLens100K"], [90], models)))
    named = table.model.str.extract(r"(?P<form>.*)\(steps=(?P<steps>\d+)").dropna()
    points = table.join(named.astype({"steps": int}), how="inner")
    lines(run, points, "steps", "ndcg@10", "data", "form")
    return table


def scaling(run: Run) -> pd.DataFrame:
    """Two epochs, from the graph to the recommender."""

    def measure(events: int, times: str) -> dict[str, float]:
        graph = datasets.generate(events // 40, events // 80, events).graph()
        time = graph[RATES].time
        if times == "one in 1970":
            time[0] = 0
        elif times != "spread":
            time[len(time) // 20 : -len(time) // 20] = time[len(time) // 2]
        fit = partial(fit_every_row, DriftLSTM(), graph, epochs=2)
        fit()
        size, seconds = timed(partial(peak_bytes, fit))
        return {"seconds": seconds, "MB": size / 1e6}

    sizes = [20_000, 200_000] if run.quick else [100_000, 1_000_000]
    cells = product(sizes, ["spread", "nine tenths at once", "one in 1970"])
    return pd.DataFrame(run.cell(partial(measure, *c), events=c[0], times=c[1]) for c in cells)


if __name__ == "__main__":
    main("drift", __doc__, comparison, planted, sweeps, scaling)
