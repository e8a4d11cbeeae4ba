"""The ranking baselines: their accuracy, and their time beside tuned implicit and Cornac."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from itertools import product
from typing import Any

import pandas as pd
import torch
from torch_geometric.data import HeteroData

import graphrec
from benchmarks.peers.ranking import Fitted, cornac_bpr, implicit_als
from benchmarks.runner import Run, every_row_a_like, fit_every_row, main, timed
from graphrec import datasets, models
from graphrec.data import RATES, TRUSTS
from graphrec.data.events import select_events
from graphrec.evaluation.metrics import ndcg
from graphrec.ops import Rows, top_k_dot

ALWAYS = ("ItemPop()", "EASE()", "LightGCN()")

_QUICK_ROWS = 4000


@cache
def parts(data: str) -> Sequence[HeteroData]:
    """A set's published parts, or each user's pairs dealt out 80, 10 and 10 in a hundred."""
    graphs = list(getattr(datasets, data)())
    return graphs if len(graphs) == 3 else graphrec.split(graphs[0], by="user")


def sampled(graph: HeteroData, one_in: int) -> HeteroData:
    """The interactions and trust of some users: the same ones in every part of a split."""
    is_kept = torch.from_numpy(pd.util.hash_array(graph["user"].raw_id) % one_in == 0)
    graph = select_events(graph, is_kept[graph[RATES].edge_index[0]])
    if TRUSTS in graph.edge_types:
        ties = is_kept[graph[TRUSTS].edge_index].all(0)
        graph[TRUSTS].update({name: x[..., ties] for name, x in graph[TRUSTS].items()})
    return graph


def tested(
    model: models.Model | str,
    train: HeteroData,
    test: HeteroData,
    quick: bool = False,
    **options: Any,
) -> tuple[dict[str, Any], pd.DataFrame]:
    """One cell of ``graphrec.compare``: its figures and record, and each user's figures.

    A ``quick`` cell takes two epochs over a sample of the users, and only tries the experiment.
    """
    if quick:
        part = partial(sampled, one_in=train[RATES].num_edges // _QUICK_ROWS + 1)
        train, test, options["epochs"] = part(train), part(test), 2
        options |= {"valid": part(options["valid"])} if "valid" in options else {}
    result = graphrec.compare([model], train, test=test, **every_row_a_like(train), **options)
    (run,) = result.runs.drop(columns=["model", "fold", "seed"]).to_dict("records")
    record = {"seconds": run.pop("fit_seconds"), "sha256": result.record["data"]["sha256"]}
    return run | result.record["tested"][0] | record, result.users.set_index("user")


def comparison(
    run: Run,
    load: Callable[[str], Sequence[HeteroData]],
    cells: Iterable[tuple[str, str, int]],
    metrics: Sequence[str],
) -> pd.DataFrame:
    """For each data set, model as Python and number of seeds, the mean over the seeds.

    A model stops on the validation part, and ranks all unseen items for the test part.
    """

    def measure(data: str, model: str, seed: int) -> dict[str, float]:
        train, valid, test = load(data)
        options: dict[str, Any] = {"valid": valid, "metrics": metrics, "seeds": [seed]}
        return tested(model_of(model), train, test, run.quick, **options)[0]

    table = pd.DataFrame(
        run.cell(partial(measure, data, model, seed), data=data, model=model, seed=seed)
        for data, model, seeds in cells
        for seed in range(1 if run.quick else seeds)
    ).reindex(columns=["data", "model", *metrics, "seconds"])
    return table.groupby(["data", "model"], sort=False).mean().reset_index()


def model_of(expression: str) -> models.Model:
    """A table's label, such as ``MAGN.paper()``, is the code that makes its model."""
    return eval(expression, vars(models))


def accuracy(run: Run) -> pd.DataFrame:
    metrics = ["recall@10", "ndcg@10", "recall@20", "ndcg@20"]
    sets = ["Delicious", "LastFMCGAT", "CiaoEATNN", "LastFM"]
    cells = product(sets, [*ALWAYS, "BPRMF()", "IALS()", "EALS()"], [1])
    return comparison(run, parts, cells, metrics)


def _peer(fit: Callable[..., Fitted], data: str, epochs: int, **settings: Any) -> dict[str, float]:
    train, valid, _ = parts(data)
    user, item, seconds = fit(train, epochs, **settings)
    seen, wanted = (Rows.from_pairs(*part[RATES].edge_index, len(user)) for part in (train, valid))
    lists = top_k_dot(user, item, 10, exclude=seen, demote=wanted)[1]
    hits, tested = wanted.holds(torch.arange(len(user))[:, None], lists), wanted.lengths > 0
    figure = ndcg(hits[tested].numpy(), wanted.lengths[tested].numpy(), 10).mean()
    return {"ndcg": float(figure), "seconds": seconds}


def _ours(model: models.Model, data: str, epochs: int) -> dict[str, float]:
    """The whole of ``fit``, where a peer's time leaves out the building of its matrix."""
    train, valid, _ = parts(data)
    fit_every_row(model, train, epochs=1)  # compiles
    recommender, seconds = timed(lambda: fit_every_row(model, train, epochs=epochs))
    figure = graphrec.evaluate(recommender, valid, metrics="ndcg")["ndcg@10"]
    return {"ndcg": figure, "seconds": seconds}


def time_to_quality(run: Run) -> pd.DataFrame:
    """The least time in which each reaches 99% of the peer's best validation NDCG@10."""
    data = "MovieLens100K" if run.quick else "MovieLens1M"
    als = [{"regularization": r, "alpha": a} for r, a in product((10, 30, 100), (1, 2, 4))]
    steps = (0.02, 0.01), (0.05, 0.01), (0.02, 0.003), (0.05, 0.02)
    bpr = [{"learning_rate": rate, "lambda_reg": decay} for rate, decay in steps]
    rows = []
    for model, fit, grid, lengths in (
        (models.IALS(), implicit_als, als, (2, 3, 4, 6, 8, 15)),
        (models.BPRMF(), cornac_bpr, bpr, (25, 50, 100, 200)),
    ):
        theirs = pd.DataFrame(
            run.cell(partial(_peer, fit, data, n, **each), model=fit.__name__, epochs=n, **each)
            for each, n in product(grid, lengths)
        )
        target = 0.99 * theirs.ndcg.max()
        for epochs in 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96:
            ours = run.cell(partial(_ours, model, data, epochs), model=repr(model), epochs=epochs)
            if ours["ndcg"] >= target:
                break
        their_seconds = theirs.seconds[theirs.ndcg >= target].min()
        figures = {
            "target": target,
            "ours": ours["ndcg"],
            "ours s": ours["seconds"],
            "peer s": their_seconds,
            "ratio": their_seconds / ours["seconds"],
        }
        rows.append({"model": repr(model), "peer": fit.__name__, **figures})
    return pd.DataFrame(rows)


if __name__ == "__main__":
    main("ranking", __doc__, accuracy, time_to_quality)
