"""Every stage on generated power-law graphs of 1, 10 and 30 million interactions."""

import json
import pickle
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any
from unittest.mock import patch

import pandas as pd
import pyarrow as pa
from pyarrow import csv

import graphrec
from benchmarks.runner import Run, fit_every_row, main, race, resident, restart_peak, run_python
from graphrec import models
from graphrec.datasets import generate
from graphrec.training import Batches
from graphrec.training.epochs import GradientTrainer, SweepTrainer

MODELS = ("LightGCN", "MAMF", "MAGN", "KGCMC", "DriftLSTM", "ARMF")
SIDE_TABLES = ("trust", "knowledge", "links")
# At the largest size. DriftLSTM takes no small steps: four are a sixth of its epoch.
STEPS = dict.fromkeys(MODELS, 50) | {"DriftLSTM": 4}
LARGEST = 30_000_000


class _Stages:
    """The seconds of each stage, and how far it took memory above that of an idle process."""

    def __init__(self) -> None:
        self.idle, self.began = restart_peak(), perf_counter()
        self.figures = {"idle gigabytes": self.idle / 1e9}

    def end(self, stage: str) -> None:
        self.figures[f"{stage} s"] = perf_counter() - self.began
        self.figures[f"{stage} GB"] = (resident("VmHWM:") - self.idle) / 1e9
        restart_peak()
        self.began = perf_counter()


def _write(folder: Path, events: int) -> dict[str, float]:
    """30 interactions a user and 150 an item, with text ids, ratings and Unix times."""
    tables = vars(generate(events // 30, events // 150, events, groups=50))
    tables["interactions"]["time"] = tables["interactions"].time.astype("int64")
    for name, table in tables.items():
        options = csv.WriteOptions(quoting_style="none")
        csv.write_csv(pa.table(table), folder / f"{name}.csv", options)
    return {}


def _read(folder: Path, events: int) -> dict[str, float]:
    graphrec.build_graph(generate(events=600_000).interactions)  # loads the kernels
    stages = _Stages()
    side = {name: folder / f"{name}.csv" for name in SIDE_TABLES}
    graph = graphrec.build_graph(folder / "interactions.csv", **side)
    stages.end("reading")
    with (folder / "graph.pickle").open("wb") as file:
        pickle.dump(graph, file)
    return stages.figures


def _serve(folder: Path, events: int, name: str) -> dict[str, float]:
    model = getattr(models, name)()
    fit_every_row(model, generate().graph(), epochs=1).recommend()  # loads the kernels
    stages = _Stages()
    with (folder / "graph.pickle").open("rb") as file:
        graph = pickle.load(file)
    stages.end("unpickling")
    kind = GradientTrainer if model.descends else SweepTrainer
    epoch, batches, share = kind.__call__, Batches.parts, [1.0]

    def timed_epoch(*arguments: Any) -> Any:
        stages.end("preprocessing")
        record = epoch(*arguments)
        stages.end("an epoch")
        return record

    def first_batches(*arguments: Any) -> Any:
        every = batches(*arguments)
        share[0] = min(1, STEPS[name] / len(every)) if events >= LARGEST else 1
        return every[: round(share[0] * len(every))]

    with (
        patch.object(kind, "__call__", timed_epoch),
        patch.object(Batches, "parts", first_batches),
    ):
        recommender = fit_every_row(model, graph, epochs=1)
    stages.end("encoding")
    recommender.save(folder / "model")
    stages.end("saving")
    users = graph["user"].raw_id[:10_000]
    del recommender, graph
    stages.end("freeing")
    recommender = graphrec.load(folder / "model")
    stages.end("loading")
    recommender.recommend(users)
    stages.end("recommending")
    figures = {
        k: v for k, v in stages.figures.items() if not k.startswith(("unpickling", "freeing"))
    }
    return figures | {"an epoch s": figures["an epoch s"] / share[0], "share run": share[0]}


def _apart(work: Callable[..., dict[str, float]], *arguments: object) -> dict[str, float]:
    """In a process of its own, so that one stage's memory is not another's."""
    result = run_python("-m", "benchmarks.scale", "--cell", work.__name__, *map(str, arguments))
    return json.loads(result["output"])


@cache
def _prepared(folder: str, events: int) -> dict[str, float]:
    _apart(_write, folder, events)
    return _apart(_read, folder, events)


def stages(run: Run) -> pd.DataFrame:
    """One epoch. At 30 million it is extrapolated from its first steps."""
    rows = []
    for events in (100_000, 1_000_000) if run.quick else (1_000_000, 10_000_000, LARGEST):
        with TemporaryDirectory() as folder:

            def measure(name: str, folder: str = folder, events: int = events) -> dict[str, float]:
                reading = _prepared(folder, events)
                return reading if name == "any" else _apart(_serve, folder, events, name)

            names = ("any", *MODELS[: 2 if run.quick else None])
            rows += [run.cell(partial(measure, name), events=events, model=name) for name in names]
    cells = pd.DataFrame(rows).melt(["model", "events"], var_name="figure").dropna()
    cells = cells[cells.figure.str.endswith((" s", " GB"))].astype({"value": float})
    table = cells.pivot_table("value", ["model", "figure"], "events", sort=False)
    return table.assign(ratio=table.iloc[:, 1] / table.iloc[:, 0]).reset_index()


def reading(run: Run) -> pd.DataFrame:
    """Text ids and ratings in random order, into a graph with each pair once."""

    def with_pandas(path: Path) -> pd.DataFrame:
        table = pd.read_csv(path)
        table["user"], table["item"] = pd.factorize(table.user)[0], pd.factorize(table.item)[0]
        return table.drop_duplicates(["user", "item"], keep="last")

    def measure(events: int) -> dict[str, float]:
        table = generate(events // 30, events // 150, events).interactions.drop(columns="time")
        with TemporaryDirectory() as folder:
            path, options = Path(folder, "ratings.csv"), csv.WriteOptions(quoting_style="none")
            csv.write_csv(pa.table(table.sample(frac=1, ignore_index=True)), path, options)
            del table
            ours, theirs = race(
                [partial(graphrec.build_graph, path), partial(with_pandas, path)], 3
            )
        return {"graphrec s": ours, "pandas s": theirs, "ratio": theirs / ours}

    sizes = (100_000, 1_000_000) if run.quick else (100_000, 1_000_000, 10_000_000)
    return pd.DataFrame([run.cell(partial(measure, events), rows=events) for events in sizes])


if __name__ == "__main__":
    if sys.argv[1:2] == ["--cell"]:
        work, folder, events, *model = sys.argv[2:]
        print(json.dumps(globals()[work](Path(folder), int(events), *model)))
    else:
        main("scale", __doc__, reading, stages)
