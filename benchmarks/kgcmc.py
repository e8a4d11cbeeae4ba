"""The KGCMC paper's experiments: ranking with a knowledge graph, and ratings on ML-100K."""

import os
from collections.abc import Sequence
from copy import copy
from functools import cache, partial
from itertools import product
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData

import graphrec
from benchmarks.figures import lines
from benchmarks.ranking import ALWAYS, comparison, model_of
from benchmarks.runner import Run, fit_every_row, main, race, run_old_peer, run_python, timed
from graphrec import datasets
from graphrec.data import IS, RATES, RELATES
from graphrec.data.events import select_events
from graphrec.models import KGCMC
from graphrec.samplers import BiasedWalk
from graphrec.transforms import MinRating

METRICS = [f"{name}@{k}" for k in (10, 20) for name in ("precision", "recall")] + ["ndcg@20"]
BASELINES = ("GCMC()", "CFKG()", "KGAT()", "RippleNet()")
SWEEPS = {
    "neighbours": (2, 4, 8, 16),
    "knowledge_weight": (0, 1e-4, 0.01),
    "walks": (5, 15, 25),
    "walk_steps": (4, 8, 16),
}
NO_GRAPH = "LastFMCGAT, no graph"


@cache
def parts(data: str) -> Sequence[HeteroData]:
    """CGAT's parts of Last.FM. Otherwise the likes of linked items, dealt out 60, 20 and 20."""
    if data == NO_GRAPH:
        train, *held_out = map(copy, parts("LastFMCGAT"))
        del train[RELATES], train[IS]
        return train, *held_out
    graphs = list(getattr(datasets, data)())
    if len(graphs) == 3:
        return graphs
    likes = MinRating(1 if data == "BookCrossing" else 4)(graphs[0])
    if data == "MovieLens1MKG":
        likes = select_events(
            likes, torch.isin(likes[RATES].edge_index[1], likes[IS].edge_index[0])
        )
    return graphrec.split(likes, by="random", sizes=(0.6, 0.2, 0.2))


def last_fm(run: Run) -> pd.DataFrame:
    """Table 2 on Last.FM, and the ablations."""
    changes = ["", "local=False", "non_local=False", "siblings=False"]
    cells = [("LastFMCGAT", f"KGCMC({change})", 3) for change in changes]
    cells += [(NO_GRAPH, "KGCMC()", 3), *product(["LastFMCGAT"], ALWAYS + BASELINES, [1])]
    return comparison(run, parts, cells, METRICS)


def larger_sets(run: Run) -> pd.DataFrame:
    """Table 2 on the other two sets."""
    models = ["KGCMC()", *ALWAYS, *BASELINES, "KGCMC.paper()"]
    return comparison(run, parts, product(["BookCrossing", "MovieLens1MKG"], models, [1]), METRICS)


def new_items(run: Run) -> pd.DataFrame:
    """A fifth of the generated items lose their likes, and are ranked among themselves."""

    def measure(knowledge: str) -> dict[str, float]:
        tables = datasets.generate(drift=0)
        others = np.random.default_rng(0).permutation(tables.links.entity.to_numpy(copy=True))
        links = tables.links.assign(entity=others) if knowledge == "shuffled" else tables.links
        graph = tables.graph(
            **({"knowledge": None, "links": None} if knowledge == "none" else {"links": links})
        )
        is_new = graph[RATES].edge_index[1] % 5 == 0
        recommender = fit_every_row(
            KGCMC(), select_events(graph, ~is_new), epochs=2 if run.quick else None
        )
        pairs = pd.DataFrame(product(graph["user"].raw_id, graph["item"].raw_id[::5]))
        # Without the graph all new items tie, which would count as 0. Chance is the fairer floor.
        scores = recommender.predict(pairs).score.to_numpy().reshape(graph["user"].num_nodes, -1)
        best = np.argsort(1e-6 * np.random.default_rng(0).random(scores.shape) - scores)[:, :10]
        user, item = graph[RATES].edge_index[:, is_new].numpy()
        return {"recall@10": float((best[user] == item[:, None] // 5).any(1).mean())}

    kinds = ("real", "none", "shuffled")
    return pd.DataFrame(run.cell(partial(measure, kind), knowledge=kind) for kind in kinds)


def ratings(run: Run) -> pd.DataFrame:
    """ML-100K u1. A random tenth sets the epochs, and then the model learns from all of u1.base."""

    def measure(expression: str) -> dict[str, float]:
        (train, test), model = datasets.MovieLens100KKG(), model_of(expression)
        learn, valid = graphrec.split(train, by="random", sizes=(0.9, 0.1))
        epochs = 2 if run.quick else model.epochs
        if model.stops_early and not run.quick:
            history = graphrec.fit(model, learn, valid=valid, task="rating").history
            epochs = int(history.epoch[history.rmse.idxmin()])
        recommender, seconds = timed(
            lambda: graphrec.fit(model, train, task="rating", epochs=epochs)
        )
        return {
            "rmse": graphrec.evaluate(recommender, test)["rmse"],
            "epochs": epochs,
            "seconds": seconds,
        }

    models = ["GCMC()", "ARMF()", "KGCMC()", "GCMC.paper()"]
    return pd.DataFrame(run.cell(partial(measure, model), model=model) for model in models)


def published(run: Run) -> pd.DataFrame:
    cells = [("LastFMCGAT", f"KGCMC.paper({x})", 1) for x in ("", "local=False", "non_local=False")]
    return comparison(run, parts, [*cells, (NO_GRAPH, "KGCMC.paper()", 1)], METRICS)


def sweeps(run: Run) -> pd.DataFrame:
    """Figures 3 to 6, on MovieLens."""
    grid = [(name, value) for name, values in SWEEPS.items() for value in values]
    cells = [("MovieLens1MKG", f"KGCMC.paper({name}={value})", 1) for name, value in grid]
    table = comparison(run, parts, cells, METRICS)
    points = table.join(pd.DataFrame(grid, columns=["setting", "value"]))
    lines(run, points, "value", "recall@20", "setting", "data")
    return table


def speed(run: Run) -> pd.DataFrame:
    """The walks race PecanPy if ``OLD_PEERS_PYTHON`` is set."""

    def walks(data: str) -> dict[str, float]:
        graph, walk = getattr(datasets, data)()[0], BiasedWalk()
        settings = walk.walks, walk.length - 1, walk.gamma / (1 - walk.gamma)
        with TemporaryDirectory() as folder:
            np.save(f"{folder}/edges.npy", graph[RELATES].edge_index.numpy())
            theirs = run_old_peer("pecanpy_walks.py", f"{folder}/edges.npy", *settings)
        (ours,) = race([partial(walk, graph)])
        return {"ours s": ours, **theirs, "ratio": min(theirs.values()) / ours}

    def serve() -> dict[str, float]:
        with TemporaryDirectory() as folder:
            graphrec.fit(KGCMC(), datasets.BookCrossing()[0], epochs=2).save(f"{folder}/model")
            command = "recommend", f"{folder}/model", "-k", "20", "--out", f"{folder}/lists.csv"
            cost = run_python("-m", "graphrec", *command)
        return {"ours s": cost["seconds"], "peak GB": cost["peak_gb"]}

    sets = ["LastFMCGAT"] + ([] if run.quick else ["BookCrossing"])
    if run.measures and "OLD_PEERS_PYTHON" not in os.environ:
        sets = []
    rows = [run.cell(partial(walks, data), work="walks", data=data) for data in sets]
    return pd.DataFrame([*rows, run.cell(serve, work="graphrec recommend", data="BookCrossing")])


if __name__ == "__main__":
    main("kgcmc", __doc__, last_fm, new_items, ratings, published, larger_sets, sweeps, speed)
