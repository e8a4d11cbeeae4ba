"""Default models beside the published records, on those records' own splits."""

from functools import cache, partial

import pandas as pd
from torch_geometric.data import HeteroData

from benchmarks.published import RECORDS
from benchmarks.ranking import model_of, tested
from benchmarks.runner import Run, main
from graphrec import datasets
from graphrec.data import IS, RELATES

NO_GRAPH = ", no graph"
CELLS = {
    "DBbook": ("KGCMC()", f"KGCMC(){NO_GRAPH}", "LightGCN()"),
    "Gowalla": ("LightGCN()",),
    "YelpGBSR": ("MAGN()", "LightGCN()"),
    "DoubanBook": ("MAGN()",),
    "Yelp2018": ("LightGCN()",),
}


@cache
def _measure(data: str, label: str) -> tuple[dict[str, float], pd.Series]:
    """``fit`` stops on a tenth of the training part, and then learns from all of it."""
    train: HeteroData
    (train, test), k = getattr(datasets, data)(), RECORDS[data].k
    if label.endswith(NO_GRAPH):
        del train[RELATES], train[IS]
    model = model_of(label.removesuffix(NO_GRAPH))
    figures, users = tested(model, train, test, metrics=[f"recall@{k}", f"ndcg@{k}"])
    figures |= {name: figures.pop(f"{name}@{k}") for name in ("recall", "ndcg")}
    return figures, users[f"recall@{k}"]


def _cell(data: str, label: str) -> dict[str, float]:
    """With the lead of the set's first model over this one, in paired standard errors."""
    figures, recall = _measure(data, label)
    if label == CELLS[data][0]:
        return figures
    lead = _measure(data, CELLS[data][0])[1] - recall
    return figures | {"lead of the first": lead.mean() / lead.sem()}


def recall(run: Run) -> pd.DataFrame:
    cells = [(data, label) for data, labels in CELLS.items() for label in labels]
    table = pd.DataFrame(
        run.cell(partial(_cell, *cell), data=cell[0], model=cell[1])
        for cell in (cells[:2] if run.quick else cells)
    )
    known = pd.DataFrame(RECORDS.values(), list(RECORDS), ["k", "record", "", "held by"])
    shown = ["data", "k", "record", "held by", "model", "recall", "ndcg", "lead of the first"]
    return table.join(known, on="data").reindex(columns=[*shown, "seconds"])


if __name__ == "__main__":
    main("records", __doc__, recall)
