"""``fit("auto")`` beside tuned EASE, implicit's ALS, Cornac's BPR and myFM."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
import torch
from torch_geometric.data import HeteroData

import graphrec
from benchmarks import armf_peers
from benchmarks.ranking import parts, tested
from benchmarks.runner import Run, every_row_a_like, main, timed
from graphrec import models
from graphrec.data import RATES, Ids
from graphrec.data.events import select_events
from graphrec.datasets import MovieLens100K, MovieLens100KU1
from graphrec.experiments.statistics import Estimate
from graphrec.ops import Rows

SETS = ("Delicious", "LastFMCGAT", "LastFM", "CiaoEATNN", "MovieLens1M")
PEERS = ("EASE", "implicit ALS", "Cornac BPR")


def _tuned(peer: str, data: str, quick: bool) -> models.Model:
    from benchmarks.peers.scored import CornacBPR, ImplicitALS

    if peer == "EASE":
        return models.EASE()  # fit chooses its lambda
    train, valid, _ = parts(data)
    model, trials = ImplicitALS(), 24
    space: dict[str, Sequence[float]] = {
        "factors": [32, 64, 128, 256],
        "regularization": [1, 3, 10, 30, 100, 300],
        "alpha": [1, 2, 4, 8, 16, 32, 64],
    }
    if peer == "Cornac BPR":
        is_large = data == "MovieLens1M"
        model, trials = CornacBPR(), 6 if is_large else 12
        space = {
            "factors": [64, 128],
            "passes": [100, 200] if is_large else [100, 300, 1000],
            "learning_rate": [0.01, 0.02, 0.05, 0.1],
            "lambda_reg": [0.001, 0.003, 0.01, 0.03],
        }
    return graphrec.tune(
        model,
        train,
        valid=valid,
        space=space,
        trials=3 if quick else trials,
        **every_row_a_like(train),
    ).model


def _ranked(model: str, data: str, quick: bool) -> dict[str, object]:
    train, valid, test = parts(data)
    chosen, tuning = timed(lambda: model if model == "auto" else _tuned(model, data, quick))
    figures, users = tested(chosen, train, test, valid=valid)
    per_user = users["ndcg@10"].round(2).tolist()
    return figures | {"seconds": tuning + figures["seconds"], "per user": per_user}


def ranking(run: Run) -> pd.DataFrame:
    """Test NDCG@10. ``z`` is auto's lead over the best peer, in paired standard errors."""
    rows = []
    for data in SETS[: 2 if run.quick else None]:
        cells = {
            model: run.cell(partial(_ranked, model, data, run.quick), data=data, model=model)
            for model in ("auto", *PEERS)
        }
        row = {"data": data} | {model: cell.get("ndcg@10") for model, cell in cells.items()}
        if None not in row.values():
            best = max(PEERS, key=row.__getitem__)
            gaps = pd.Series(cells["auto"]["per user"]) - pd.Series(cells[best]["per user"])
            lead = Estimate(gaps.mean(), (gaps - gaps.mean()) / len(gaps))
            row |= {"ratio": row["auto"] / row[best], "z": lead.value / lead.error()}
        rows.append(row | {"auto's seconds": cells["auto"].get("seconds")})
    return pd.DataFrame(rows)


def _rated(model: str, train: HeteroData, test: HeteroData) -> dict[str, object]:
    if model != "auto":
        return armf_peers.myfm_error(model.removeprefix("myFM, "), train, test, seed=0)
    return tested(model, train, test, task="rating")[0]


def _u1() -> tuple[HeteroData, HeteroData]:
    """As parts of one graph, because myFM goes by indices."""
    (whole,), (_, test) = MovieLens100K(), MovieLens100KU1()
    ends = zip(("user", "item"), test[RATES].edge_index, strict=True)
    user, item = (torch.tensor(Ids(whole[x].raw_id).find(test[x].raw_id))[end] for x, end in ends)
    is_tested = Rows.from_pairs(user, item, whole["user"].num_nodes).holds(*whole[RATES].edge_index)
    return select_events(whole, ~is_tested), select_events(whole, is_tested)


def ratings(run: Run) -> pd.DataFrame:
    """Test RMSE on the first of five folds, or on u1. auto holds out its own validation data."""
    sets = {name: armf_peers.folds(name, seed=0)[0] for name in armf_peers.DATA}
    sets["MovieLens100KU1"] = _u1()
    names = ["auto", "myFM, trust", "myFM, trust, ordered probit"]
    rows = [
        run.cell(partial(_rated, model, *sets[data]), data=data, model=model)
        for data in list(sets)[: 1 if run.quick else None]
        for model in names
    ]
    return pd.DataFrame(rows).pivot_table("rmse", "data", "model", sort=False).reset_index()


if __name__ == "__main__":
    main("auto", __doc__, ranking, ratings)
