"""The MAGN paper's experiments: full ranking on Delicious, Ciao and Epinions."""

from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from torch_geometric.data import HeteroData

import graphrec
from benchmarks import ranking
from benchmarks.figures import by_length, lines
from benchmarks.ranking import ALWAYS, comparison
from benchmarks.runner import Run, main
from graphrec.datasets import Epinions, generate
from graphrec.transforms import KCore, MinRating

METRICS = [f"{name}@{k}" for k in (10, 20, 50) for name in ("recall", "ndcg")]
SETS = ("Delicious", "Epinions")
BASELINES = ("BPRMF()", "SAMN()", "NCF()", "SNCF()", "NFM()")


@cache
def parts(data: str) -> Sequence[HeteroData]:
    if data == "Epinions":  # the paper's filter and shares
        likes = KCore(1, item_k=5)(MinRating(4)(Epinions()[0]))
        return graphrec.split(likes, by="random", sizes=(0.7, 0.2, 0.1))
    if not data.endswith("trust"):
        return ranking.parts(data)
    tables = generate(3000, 300, 12_000, friends=12, homophily=0.4, drift=0)
    shuffled = tables.trust.assign(
        trustee=np.random.default_rng(0).permutation(tables.trust.trustee.to_numpy(copy=True))
    )
    trust = {"real trust": tables.trust, "no trust": None, "shuffled trust": shuffled}[data]
    return graphrec.split(tables.graph(trust=trust), by="user", sizes=(0.5, 0.25, 0.25))


def _cells(run: Run, sets: Sequence[str], models: Sequence[str]) -> pd.DataFrame:
    """Delicious has 838 test rows, so each of its figures is a mean of three seeds."""
    cells = [(data, model, 3 if data == "Delicious" else 1) for data in sets for model in models]
    return comparison(run, parts, cells, METRICS)


def baselines(run: Run) -> pd.DataFrame:
    """Figures 4 and 5."""
    models = ["MAGN()", *ALWAYS, *BASELINES, "MAGN.paper()", "SAMN.paper()"]
    return by_length(run, _cells(run, [*SETS, "CiaoEATNN"], models))


def attention(run: Run) -> pd.DataFrame:
    """Figures 6 and 7."""
    forms = product(["MAGN", "MAGN.paper"], ["user", "none", "self"])
    return by_length(run, _cells(run, SETS, [f'{x}(attention="{kind}")' for x, kind in forms]))


def factors(run: Run) -> pd.DataFrame:
    """Figure 8."""
    table = _cells(run, SETS, [f"MAGN.paper(factors={width})" for width in (16, 32, 64, 128, 256)])
    width = table.model.str.extract(r"(\d+)")[0].astype(int)
    lines(run, table.assign(factors=width, model="MAGN.paper"), "factors", "ndcg@10", "data")
    return table


def planted(run: Run) -> pd.DataFrame:
    """Four in ten of a user's twelve friends share their taste, and a user has two likes."""
    cells = [(f"{kind} trust", "MAGN()") for kind in ("real", "no", "shuffled")]
    cells.append(("real trust", 'MAGN(attention="none")'))
    return comparison(run, parts, [(*cell, 3) for cell in cells], METRICS[:2])


if __name__ == "__main__":
    main("magn", __doc__, baselines, attention, factors, planted)
