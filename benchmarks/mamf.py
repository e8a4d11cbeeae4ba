"""The MAMF paper's experiments: one held-out item a user, ranked among 99 others."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import product

import pandas as pd
import torch
from torch_geometric.data import HeteroData

import graphrec
from benchmarks import kgcmc, ranking
from benchmarks.ranking import ALWAYS, comparison, model_of, tested
from benchmarks.runner import Run, main
from graphrec import datasets
from graphrec.data import RATES, Sizes
from graphrec.samplers import NegativeSampler
from graphrec.tables import Source

SETS = ("LastFMDeepCF", "AmazonMusic", "AmazonToys", "MovieLens1MSequences")
BASELINES = ("EALS()", "DMF()", "NCF()", "WideDeep()", "NAIS()")


@cache
def parts(data: str) -> tuple[HeteroData, HeteroData, Source]:
    """Training and test graphs, and the candidates.

    DeepCF's split of MovieLens 1M is not at hand. In its place, each user's last film in SASRec's
    version is ranked against 99 seeded others, so those figures are not comparable with DeepCF's.
    """
    dataset = getattr(datasets, data)()
    if hasattr(dataset, "candidates"):
        return dataset[0], dataset[1], dataset.candidates
    *earlier, last = dataset.interactions()
    train, test, graph = map(graphrec.build_graph, (pd.concat(earlier), last, dataset.events()))
    users, items, *_ = Sizes.of(graph)
    others = NegativeSampler(graph[RATES].edge_index, (users, items))(
        torch.arange(users), 99, seed=0
    )
    user, item = graph["user"].raw_id.repeat(99), graph["item"].raw_id[others.flatten().numpy()]
    return train, test, pd.DataFrame({"user": user, "item": item})


def _measure(data: str, expression: str, quick: bool) -> dict[str, float]:
    """``fit`` stops on a tenth of the training part, and then learns from all of it.

    A published model runs its published number of epochs. "known" users are those whose test item
    occurs in training.
    """
    (train, test, candidates), model = parts(data), model_of(expression)
    epochs = model.epochs if ".paper" in expression else None
    figures, users = tested(
        model, train, test, quick, epochs=epochs, metrics=["hr", "ndcg"], candidates=candidates
    )
    user, item = test[RATES].edge_index.numpy()
    trained = train["item"].raw_id[train[RATES].edge_index[1].unique().numpy()]
    known = test["user"].raw_id[user[pd.Series(test["item"].raw_id[item]).isin(trained)]]
    among_known = users.reindex(known)[["hr@10", "ndcg@10"]].mean().add_suffix(", known").to_dict()
    return figures | among_known


def _table(run: Run, models: Sequence[str]) -> pd.DataFrame:
    cells = product(SETS, models)
    table = pd.DataFrame(
        run.cell(partial(_measure, *c, run.quick), data=c[0], model=c[1]) for c in cells
    )
    return table.filter(regex="data|model|@|^seconds")


def defaults(run: Run) -> pd.DataFrame:
    """EASE chooses its lambda by full ranking, and a larger one suits sampled candidates."""
    return _table(run, ["MAMF()", *ALWAYS, "EASE(regularization=300)"])


def full_ranking(run: Run) -> pd.DataFrame:
    def load(data: str) -> Sequence[HeteroData]:
        return (kgcmc if data == "BookCrossing" else ranking).parts(data)

    cells = product(
        ["Delicious", "LastFMCGAT", "LastFM", "BookCrossing"], ["MAMF()", "EASE()"], [1]
    )
    return comparison(run, load, cells, ["recall@10", "ndcg@10"])


def baselines(run: Run) -> pd.DataFrame:
    """Tables 3 and 5."""
    return _table(run, ["MAMF.paper()", *BASELINES])


def ablations(run: Run) -> pd.DataFrame:
    """Table 4, and the gate as it is printed."""
    published = ["DeepMF.paper()", "DeepAMF.paper()", 'DeepAMF.paper(gate="literal")']
    return _table(run, ["DeepMF()", "DeepAMF()", "MAMF(layers=0)", *published])


if __name__ == "__main__":
    main("mamf", __doc__, defaults, full_ranking, baselines, ablations)
