"""The KGCMC paper's experiments: ranking with a knowledge graph, and ratings on ML-100K."""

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
    seeds = 1 if run.quick else 3
    ours = ["KGCMC()", "KGCMC(local=False)", "KGCMC(non_local=False)"]
    cells = [("LastFMCGAT", model, seeds) for model in ours] + [(NO_GRAPH, "KGCMC()", seeds)]
    cells += product(["LastFMCGAT"], ALWAYS + (() if run.quick else BASELINES), [1])
    return comparison(run, parts, cells, METRICS)


def larger_sets(run: Run) -> pd.DataFrame:
    sets = ["BookCrossing", "MovieLens1MKG"]
    cells = [*product(sets, ["KGCMC()", *ALWAYS], [1]), *product(sets, BASELINES, [1])]
    return comparison(run, parts, cells[1:2] if run.quick else cells, METRICS)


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
        recommender = fit_every_row(KGCMC(), select_events(graph, ~is_new))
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
        epochs = model.epochs
        if model.stops_early:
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

    models = ["GCMC()", "ARMF()"] + ([] if run.quick else ["KGCMC()", "GCMC.paper()"])
    return pd.DataFrame(run.cell(partial(measure, model), model=model) for model in models)


def published(run: Run) -> pd.DataFrame:
    changes = ["", "local=False", "non_local=False"]
    for name, values in {
        "neighbours": (2, 8, 16),
        "knowledge_weight": (0, 0.01),
        "walks": (5, 25),
        "walk_steps": (4, 16),
    }.items():
        changes += [f"{name}={value}" for value in values]
    cells = [("LastFMCGAT", f"KGCMC.paper({change})", 1) for change in changes]
    cells.insert(1, (NO_GRAPH, "KGCMC.paper()", 1))
    return comparison(run, parts, cells[1:2] if run.quick else cells, METRICS)


def speed(run: Run) -> pd.DataFrame:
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
    rows = [run.cell(partial(walks, data), work="walks", data=data) for data in sets]
    return pd.DataFrame([*rows, run.cell(serve, work="graphrec recommend", data="BookCrossing")])


if __name__ == "__main__":
    main("kgcmc", __doc__, last_fm, new_items, ratings, speed, published, larger_sets)
