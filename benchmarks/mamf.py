"""The MAMF paper's experiments: one held-out item a user, ranked among 99 others."""

from collections.abc import Iterable
from functools import cache, partial
from itertools import product

import pandas as pd
import torch
from torch_geometric.data import HeteroData

import graphrec
from benchmarks.ranking import ALWAYS, model_of, tested
from benchmarks.runner import Run, main
from graphrec import datasets
from graphrec.data import RATES, Sizes
from graphrec.samplers import NegativeSampler
from graphrec.tables import Source

OWN_SPLIT = "MovieLens1M, our own split"
BASELINES = ("EALS()", "DMF()", "NCF()", "WideDeep()", "NAIS()")


@cache
def parts(data: str) -> tuple[HeteroData, HeteroData, Source]:
    """Training and test graphs, and the candidates."""
    if data != OWN_SPLIT:
        dataset = getattr(datasets, data)()
        return dataset[0], dataset[1], dataset.candidates
    (graph,) = datasets.MovieLens1M()
    train, test = graphrec.split(graph, by="last", sizes=(0.5, 0.5))
    users, items, *_ = Sizes.of(graph)
    others = NegativeSampler(graph[RATES].edge_index, (users, items))(
        torch.arange(users), 99, seed=0
    )
    user, item = graph["user"].raw_id.repeat(99), graph["item"].raw_id[others.flatten().numpy()]
    return train, test, pd.DataFrame({"user": user, "item": item})


def _measure(data: str, expression: str) -> dict[str, float]:
    """``fit`` stops on a tenth of the training part, and then learns from all of it.

    A published model runs its published number of epochs. "known" users are those whose test item
    occurs in training.
    """
    (train, test, candidates), model = parts(data), model_of(expression)
    epochs = model.epochs if ".paper" in expression else None
    figures, users = tested(
        model, train, test, epochs=epochs, metrics=["hr", "ndcg"], candidates=candidates
    )
    user, item = test[RATES].edge_index.numpy()
    trained = train["item"].raw_id[train[RATES].edge_index[1].unique().numpy()]
    known = test["user"].raw_id[user[pd.Series(test["item"].raw_id[item]).isin(trained)]]
    among_known = users.loc[known, ["hr@10", "ndcg@10"]].mean().add_suffix(", known").to_dict()
    return figures | among_known


def _table(run: Run, cells: Iterable[tuple[str, str]]) -> pd.DataFrame:
    return pd.DataFrame(run.cell(partial(_measure, *c), data=c[0], model=c[1]) for c in cells)


def deep_cf(run: Run) -> pd.DataFrame:
    sets = ["LastFMDeepCF", "AmazonMusic"] + ([] if run.quick else ["AmazonToys"])
    return _table(run, product(sets, ["MAMF()", *ALWAYS, "EASE(regularization=300)"]))


def published(run: Run) -> pd.DataFrame:
    return _table(run, [("LastFMDeepCF", "MAMF.paper(epochs=1)" if run.quick else "MAMF.paper()")])


def ablations(run: Run) -> pd.DataFrame:
    models = ["DeepMF()", "DeepAMF()", 'DeepAMF(gate="literal")', "MAMF(layers=0)"]
    models += [f"MAMF(factors={width})" for width in (16, 32, 128)]
    return _table(run, product(["LastFMDeepCF"], models[: 1 if run.quick else None]))


def baselines(run: Run) -> pd.DataFrame:
    cells = list(product(["LastFMDeepCF", "AmazonMusic", "AmazonToys"], BASELINES))
    return _table(run, cells[: 2 if run.quick else None])


def movielens(run: Run) -> pd.DataFrame:
    """Our copy has no times, so the held-out item is a random one: not comparable with NCF's."""
    models = [*ALWAYS, "MAMF()", *BASELINES[:2]]
    return _table(run, product([OWN_SPLIT], models[: 2 if run.quick else None]))


if __name__ == "__main__":
    main("mamf", __doc__, deep_cf, published, ablations, baselines, movielens)
