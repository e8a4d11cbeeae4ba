"""The MAGN paper's experiments: full ranking on Delicious, Ciao and Epinions."""

from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from torch_geometric.data import HeteroData

import graphrec
from benchmarks import ranking
from benchmarks.ranking import ALWAYS, comparison
from benchmarks.runner import Run, main
from graphrec.datasets import Epinions, generate
from graphrec.transforms import KCore, MinRating

METRICS = [f"{name}@{k}" for k in (10, 20, 50) for name in ("recall", "ndcg")]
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


def delicious(run: Run) -> pd.DataFrame:
    models = ["MAGN()", 'MAGN(attention="none")', 'MAGN(attention="self")', *ALWAYS, *BASELINES]
    return comparison(run, parts, product(["Delicious"], models, [1 if run.quick else 5]), METRICS)


def planted(run: Run) -> pd.DataFrame:
    """Four in ten of a user's twelve friends share their taste, and a user has two likes."""
    cells = [(f"{kind} trust", "MAGN()") for kind in ("real", "no", "shuffled")]
    cells.append(("real trust", 'MAGN(attention="none")'))
    seeds = 1 if run.quick else 3
    return comparison(run, parts, [(*cell, seeds) for cell in cells], METRICS[:2])


def published(run: Run) -> pd.DataFrame:
    models = ["MAGN.paper()", "SAMN.paper()"]
    if not run.quick:
        models += [f'MAGN.paper(attention="{kind}")' for kind in ("none", "self")]
        models += [f"MAGN.paper(factors={width})" for width in (16, 32, 64, 128)]
    return comparison(run, parts, product(["Delicious"], models, [1]), METRICS)


def larger_sets(run: Run) -> pd.DataFrame:
    sets = ["CiaoEATNN", "Epinions"]
    cells = [*product(sets, ["MAGN()", *ALWAYS], [1]), *product(sets, BASELINES, [1])]
    return comparison(run, parts, cells[:1] if run.quick else cells, METRICS)


if __name__ == "__main__":
    main("magn", __doc__, delicious, planted, published, larger_sets)
