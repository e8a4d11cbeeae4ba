"""PathRanker beside the published records, its speed beside implicit's, and how it scales."""

from functools import cache, partial
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from torch_geometric.data import HeteroData

import graphrec
from benchmarks.peers.ranking import implicit_model, matrix
from benchmarks.published import RECORDS
from benchmarks.ranking import tested
from benchmarks.runner import Run, main, race, resident, restart_peak, timed
from graphrec import datasets
from graphrec.data import RATES
from graphrec.models import PathRanker


def _accuracy(data: str, quick: bool) -> dict[str, Any]:
    (train, *valid, test), k = getattr(datasets, data)(), RECORDS[data].k
    options = {"metrics": [f"recall@{k}", f"ndcg@{k}"]} | ({"valid": valid[0]} if valid else {})
    figures = tested(PathRanker(), train, test, quick, **options)[0]
    return figures | {name: figures.pop(f"{name}@{k}") for name in ("recall", "ndcg")}


def records(run: Run) -> pd.DataFrame:
    """On a sequence set, the validation item is history and enters no table."""
    table = pd.DataFrame(run.cell(partial(_accuracy, x, run.quick), data=x) for x in RECORDS)
    known = pd.DataFrame(RECORDS.values()).add_prefix("record ")
    shown = ["data", "recall", "ndcg", "seconds"]
    return pd.concat([table.reindex(columns=shown), known], axis=1)


def _hubs(rows: int) -> HeteroData:
    """Activity and popularity follow power laws, and the hubs grow with the data."""
    rng, users, items = np.random.default_rng(0), rows // 27, rows // 20
    user, item = ((count * rng.random(rows) ** 3).astype(int) for count in (users, items))
    # Half of a user's items come from one of many circles, so that there is something to learn.
    item = np.where(rng.random(rows) < 0.5, item, user * 7919 % items // 50 * 50 + item % 50)
    return graphrec.build_graph(pd.DataFrame({"user": user, "item": item}))


@cache
def _fitted(data: str) -> tuple[HeteroData, graphrec.Recommender, dict[str, float]]:
    graph = _hubs(int(data)) if data.isdecimal() else getattr(datasets, data)()[0]
    graphrec.fit(PathRanker(), _hubs(2000))  # compiles
    before = restart_peak()
    recommender, seconds = timed(partial(graphrec.fit, PathRanker(), graph))
    size = resident("VmHWM:") - before
    return graph, recommender, {"fit s": seconds, "fit GB": size / 1e9}


def _one_user(recommender: graphrec.Recommender) -> Any:
    """A request at array level, for a different user each time."""
    count = len(recommender.scorer.fallback.by_user)
    users = cycle(np.random.default_rng(0).integers(count, size=(5000, 1)))
    scorer, seen_by = recommender.scorer, recommender.catalogue.seen_by
    return lambda: scorer.top(user := next(users), 20, seen_by(user))


def _beside_implicit(data: str) -> dict[str, float]:
    graph, recommender, figures = _fitted(data)
    peer, seen = implicit_model(graph, epochs=1)[0], matrix(graph)
    users = np.arange(seen.shape[0])
    rows = cycle([(user, seen[user]) for user in users[:: len(users) // 1000 + 1]])
    with threadpool_limits(1, "blas"):  # as implicit asks
        works = partial(recommender.recommend, k=20), partial(peer.recommend, users, seen, 20)
        everyone = race(works, rounds=2)
    one = race([_one_user(recommender), lambda: peer.recommend(*next(rows), 20)], at_least=0.4)
    names = "all users s", "implicit's s", "one user ms", "implicit's ms"
    return figures | dict(zip(names, [*everyone, *(1000 * each for each in one)], strict=True))


def speed(run: Run) -> pd.DataFrame:
    """The top 20. implicit's ALS has 64 factors."""
    sets = ["LastFM"] if run.quick else ["LastFM", "Gowalla"]
    return pd.DataFrame(run.cell(partial(_beside_implicit, data), data=data) for data in sets)


def scaling(run: Run) -> pd.DataFrame:
    """A request takes turns with one to the smallest graph, since the machine's speed drifts."""
    sizes = ["10000", "100000"] if run.quick else ["1000000", "10000000"]

    def measure(rows: str) -> dict[str, float]:
        graph, recommender, figures = _fitted(rows)
        own, base = race([_one_user(recommender), _one_user(_fitted(sizes[0])[1])], at_least=0.4)
        figures |= {"one user ms": 1000 * own}
        if rows != sizes[0]:
            figures["over the smallest"] = own / base
        return figures | {"largest degree": int(graph[RATES].edge_index[1].bincount().max())}

    return pd.DataFrame(run.cell(partial(measure, rows), rows=int(rows)) for rows in sizes)


if __name__ == "__main__":
    main("paths", __doc__, records, speed, scaling)
