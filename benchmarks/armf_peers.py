"""ARMF() beside myFM and gensim, on cold users, and through the command line."""

import io
import os
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData

import graphrec
from benchmarks.runner import Run, main, run_old_peer, run_python, timed
from graphrec.data import RATES
from graphrec.data.events import merge_repeats, select_events
from graphrec.datasets import CiaoDVD, FilmTrust, MovieLens1M, generate
from graphrec.models import ARMF
from graphrec.ops import Rows, SkipGram, nearest_neighbours
from graphrec.samplers import VDWalk
from graphrec.transforms import PseudoSimilar, SimilarFriends

DATA = {"FilmTrust": FilmTrust, "CiaoDVD": CiaoDVD}


def folds(data: str, seed: int) -> list[tuple[HeteroData, HeteroData]]:
    """Five random folds, after repeated pairs are reduced to their latest rating."""
    return graphrec.folds(merge_repeats(DATA[data]()[0]), 5, seed=seed)


def _ours(train: HeteroData, test: HeteroData, seed: int) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        graphrec.fit(ARMF(), train, seed=seed).save(Path(folder, "model.graphrec"))
        recommender = graphrec.load(Path(folder, "model.graphrec"))
    rank = recommender.scorer.state["item"].shape[1]
    return {"rmse": graphrec.evaluate(recommender, test)["rmse"], "rank": rank}


def myfm_error(variant: str, train: HeteroData, test: HeteroData, seed: int) -> dict[str, float]:
    from benchmarks.peers import myfm

    error = myfm.predict(train, test, variant, ARMF().factors, seed) - test[RATES].rating.numpy()
    return {"rmse": float(np.sqrt(np.mean(error**2)))}


def accuracy(run: Run) -> pd.DataFrame:
    from benchmarks.peers.myfm import VARIANTS

    models = {f"myFM, {each}": partial(myfm_error, each) for each in VARIANTS} | {"ARMF()": _ours}
    rows = []
    for seed, data in product(range(1 if run.quick else 3), ["FilmTrust"] if run.quick else DATA):
        parts = folds(data, seed)[: 1 if run.quick else 5]
        for (fold, pair), name in product(enumerate(parts), models):
            measure = partial(models[name], *pair, seed)
            rows.append(run.cell(measure, data=data, model=name, seed=seed, fold=fold))
    return pd.DataFrame(rows).pivot_table("rmse", "model", "data").reset_index()


def fold_speed(run: Run) -> pd.DataFrame:
    def measure(data: str) -> dict[str, float]:
        parts = folds(data, 0)[: 1 if run.quick else 3]
        _ours(*parts[0], 0)  # compiles
        seconds = np.median(
            [
                [timed(partial(f, *pair, 0))[1] for f in (_ours, partial(myfm_error, "trust"))]
                for pair in parts
            ],
            axis=0,
        )
        return {"ARMF() s": seconds[0], "myFM s": seconds[1], "ratio": seconds[1] / seconds[0]}

    return pd.DataFrame([run.cell(partial(measure, data), data=data) for data in DATA])


def cold_users(run: Run) -> pd.DataFrame:
    """A fifth of the generated users lose all their ratings, so only trust tells their taste."""

    def measure(trust: str, seed: int) -> dict[str, float]:
        tables = generate(seed=seed)
        others = np.random.default_rng(seed).permutation(tables.trust.trustee.to_numpy(copy=True))
        ties = {"real": tables.trust, "none": None, "shuffled": tables.trust.assign(trustee=others)}
        graph = tables.graph(trust=ties[trust])
        is_cold = graph[RATES].edge_index[0] % 5 == 0
        recommender = graphrec.fit(ARMF(), select_events(graph, ~is_cold), seed=seed)
        return {"rmse": graphrec.evaluate(recommender, select_events(graph, is_cold))["rmse"]}

    cells = product(("real", "none", "shuffled"), range(1 if run.quick else 3))
    rows = [run.cell(partial(measure, *cell), trust=cell[0], seed=cell[1]) for cell in cells]
    return pd.DataFrame(rows).groupby("trust", as_index=False).rmse.mean()


def skip_gram(run: Run) -> pd.DataFrame:
    """One pass over the same walks. A good neighbour is one met in other, unseen walks."""

    def measure(data: str, width: int) -> dict[str, float]:
        graph = PseudoSimilar(seed=0)(
            DATA[data]()[0] if data in DATA else generate(5000, 2000, 100_000).graph()
        )
        walks, unseen = VDWalk()(graph, seed=0), VDWalk(10, 3)(graph, seed=1)
        count = graph["user"].num_nodes
        unseen = unseen[(unseen >= 0).all(1) & (unseen[:, 1:] != unseen[:, :1]).all(1)]
        SkipGram(count, width).train(walks[:10])  # compiles
        ours, our_seconds = timed(lambda: SkipGram(count, width, seed=0).train(walks).vectors)
        with TemporaryDirectory() as folder:
            np.save(f"{folder}/walks.npy", walks.numpy())
            sizes = count, width, torch.get_num_threads()
            their_seconds = run_old_peer("gensim_skip_gram.py", folder, *sizes)["seconds"]
            theirs, contexts = torch.from_numpy(np.load(f"{folder}/vectors.npy"))

        def found(vectors: torch.Tensor) -> float:
            nearest = nearest_neighbours(vectors, 50)
            lists = Rows.from_pairs(
                torch.arange(count).repeat_interleave(50), nearest.flatten(), count
            )
            return float(lists.holds(unseen[:, :1], unseen[:, 1:]).float().mean())

        return {
            "M tokens": int((walks >= 0).sum()) / 1e6,
            "ours s": our_seconds,
            "gensim s": their_seconds,
            "ratio": their_seconds / our_seconds,
            "ours found": found(ours),
            "gensim found": found(theirs),
            "gensim found, with contexts": found(theirs + contexts),
        }

    cells = product(["FilmTrust"] if run.quick else [*DATA, "generated"], (20, 128))
    return pd.DataFrame([run.cell(partial(measure, *c), data=c[0], width=c[1]) for c in cells])


def friend_search(run: Run) -> pd.DataFrame:
    """The clustered search for similar friends, against the exact one."""

    def measure(users: int) -> dict[str, float]:
        graph = PseudoSimilar(seed=0)(generate(users, users // 5, 15 * users, groups=50).graph())
        vectors, _ = SimilarFriends(VDWalk(8), width=16, seed=0).embed(graph)
        exact, exact_seconds = timed(lambda: nearest_neighbours(vectors, 25, exact_up_to=None))
        near, seconds = timed(lambda: nearest_neighbours(vectors, 25))
        recall = (near[::10, :, None] == exact[::10, None]).any(2).float().mean()
        return {"recall": float(recall), "clustered s": seconds, "exact s": exact_seconds}

    users = 110_000 if run.quick else 300_000
    return pd.DataFrame([run.cell(partial(measure, users), users=users)])


def command_line(run: Run) -> pd.DataFrame:
    def movielens() -> dict[str, float]:
        parts = graphrec.split(MovieLens1M()[0], by="random", sizes=(0.9, 0.1))
        with TemporaryDirectory() as folder:
            train, test, model = (f"{folder}/{name}" for name in ("train.csv", "test.csv", "model"))
            for part, path in zip(parts, (train, test), strict=True):
                user, item = part[RATES].edge_index
                columns = {"user": user, "item": item, "rating": part[RATES].rating}
                pd.DataFrame(columns).to_csv(path, index=False)
            cost = _command("train", train, "--model", "armf", "--out", model)
            report = run_python("-m", "graphrec", "evaluate", model, test)["output"]
        return cost | {"rmse": pd.read_csv(io.StringIO(report), index_col="metric").value["rmse"]}

    def first_demo() -> dict[str, float]:
        with TemporaryDirectory() as empty:
            return _command("demo", env=os.environ | {"NUMBA_CACHE_DIR": empty})

    commands = {
        "train, ML-1M": movielens,
        "demo, nothing compiled": first_demo,
        "--help": partial(_command, "--help"),
    }
    return pd.DataFrame([run.cell(measure, command=name) for name, measure in commands.items()])


def _command(*arguments: str, env: dict[str, str] | None = None) -> dict[str, float]:
    result = run_python("-m", "graphrec", *arguments, env=env)
    return {name: result[name] for name in ("seconds", "peak_gb")}


if __name__ == "__main__":
    sections = accuracy, fold_speed, cold_users, skip_gram, friend_search, command_line
    main("armf_peers", __doc__, *sections)
