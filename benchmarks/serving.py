"""Newcomers, explanations, the latency of one request, and the index."""

from functools import cache, partial
from itertools import cycle, product
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData

import graphrec
from benchmarks.ranking import model_of, parts
from benchmarks.runner import Run, fit_every_row, main, race
from graphrec.data import RATES, TRUSTS, Ids, edges
from graphrec.data.events import select_events
from graphrec.datasets import generate
from graphrec.evaluation.metrics import ndcg
from graphrec.models import EASE
from graphrec.training import Batches

FAMILIES = (
    "IALS()",
    "ARMF()",
    "LightGCN()",
    "MAMF()",
    "MAGN()",
    "DriftLSTM()",
    "GRU4Rec()",
    "CFKG()",
    "KGCMC()",
    "NCF()",
    "NFM()",
    "NAIS()",
    "RippleNet()",
    "Blend(members=(IALS(), KGCMC()), weights=(1, 1))",
    "EASE(regularization=100)",
)


def _lists(graph: HeteroData, edge_type: tuple[str, str, str] = RATES) -> pd.Series:
    """Each user's items or friends, by raw id."""
    user, other = edges(graph, edge_type).numpy()
    others = pd.Series(graph[edge_type[2]].raw_id[other])
    return others.groupby(graph["user"].raw_id[user]).agg(list)


def _ndcg(lists: dict[object, pd.Series], wanted: pd.Series) -> float:
    hits = np.array([found.isin(wanted[user]) for user, found in lists.items()])
    return float(ndcg(hits, wanted[list(lists)].map(len).to_numpy(), 10).mean())


def _without(train: HeteroData, fifth: int) -> HeteroData:
    """Without one user in five, and all their edges."""
    graph = select_events(train, train[RATES].edge_index[0] % 5 != fifth)
    if TRUSTS in train.edge_types:
        kept = (train[TRUSTS].edge_index % 5 != fifth).all(0)
        graph[TRUSTS].update({name: x[..., kept] for name, x in train[TRUSTS].items()})
    return graph


def _newcomers(data: str, expression: str) -> dict[str, float]:
    """One model learns from everyone. Another lacks a fifth of the users, who are its newcomers.

    Where a fifth is only a hundred or two, each of the five takes its turn.
    """
    train, valid, test = parts(data)
    trained = fit_every_row(model_of(expression), train, valid=valid)
    items, friends, seen, wanted = _lists(train), _lists(train, TRUSTS), _lists(valid), _lists(test)
    ways = {"by items": ["items"], "popularity": []}
    if len(friends):
        ways |= {"by friends": ["friends"], "by both": ["items", "friends"]}
    lists: dict[str, dict] = {name: {} for name in ("trained on", *ways)}
    for fifth in range(5 if len(wanted) < 1000 else 1):
        lacking = trained.refit(_without(train, fifth))
        users = items.index.intersection(wanted.index).intersection(train["user"].raw_id[fifth::5])
        lists["trained on"] |= dict(list(trained.recommend(users).groupby("user").item))
        for user, (name, given) in product(users, ways.items()):
            known = [x for x in friends.get(user, []) if x not in users]
            edges = {way: {"items": items[user], "friends": known}[way] for way in given}
            deny = items[user] + seen.get(user, [])
            lists[name][user] = lacking.recommend_for(**edges, deny=deny).item
    figures = {name: _ndcg(found, wanted) for name, found in lists.items()}
    share = figures["by items"] / figures["trained on"]
    return figures | {"share": share, "users": len(lists["trained on"])}


def newcomers(run: Run) -> pd.DataFrame:
    """Test NDCG@10 of the users left out. ``share`` is by items over trained on."""
    plain = ["IALS()", "EASE()", "LightGCN()"]
    cells = [
        *product(["LastFM"], [*plain, "MAGN()", "MAMF()"]),
        *product(["LastFMCGAT"], [*plain, "KGCMC()", "NCF()", "NAIS()"]),
        *product(["Delicious"], [*plain, "MAGN()"]),
        *product(["MovieLens1M"], plain[:2]),
        *product(["MovieLens100K"], ["DriftLSTM()", "GRU4Rec()"]),
    ]
    with patch("graphrec.serving.newcomers._log"):  # it would name each unknown id
        rows = [
            run.cell(partial(_newcomers, *cell), data=cell[0], model=cell[1])
            for cell in cells[: 3 if run.quick else None]
        ]
    return pd.DataFrame(rows)


def explanations(run: Run) -> pd.DataFrame:
    """Users' first items, after training again without each one's top item, or a random one."""

    def measure(expression: str) -> dict[str, float]:
        train, valid, _ = parts("LastFMCGAT")
        recommender, rng = (
            fit_every_row(model_of(expression), train, valid=valid),
            np.random.default_rng(0),
        )
        own = _lists(train)
        pairs = recommender.recommend(own.index[own.map(len) >= 5][::4], k=1)
        tables = [
            recommender.explain(*pair, k=999).table
            for pair in zip(pairs.user, pairs.item, strict=True)
        ]
        reasons = [table.id[table.kind == "item"].tolist() for table in tables]
        pairs = pairs[[bool(each) for each in reasons]].reset_index()
        reasons = list(filter(None, reasons))
        users, (user, item) = (
            Ids(train["user"].raw_id).find(pairs.user.to_numpy()),
            train[RATES].edge_index,
        )
        scores = []
        for removed in [each[0] for each in reasons], [rng.choice(each) for each in reasons]:
            gone = torch.full((train["user"].num_nodes,), -1)
            gone[users] = torch.tensor(Ids(train["item"].raw_id).find(np.array(removed)))
            again = recommender.refit(select_events(train, item != gone[user]))
            scores.append(again.predict(pairs).score)
        top, random = (float((pairs.score - each).mean()) for each in scores)
        return {"fall without the top": top, "without a random one": random, "users": len(pairs)}

    names = ["IALS()", "EASE()", "LightGCN()", "KGCMC()"][: 2 if run.quick else None]
    return pd.DataFrame([run.cell(partial(measure, name), model=name) for name in names])


@cache
def _like_gowalla(divisor: int) -> HeteroData:
    """Gowalla's sizes, with the side tables that it lacks."""
    return generate(29_858 // divisor, 40_981 // divisor, 810_128 // divisor, groups=50).graph()


def _latency(expression: str, divisor: int) -> dict[str, float]:
    """A request costs the same however well the model has learnt, so it barely learns."""
    graph, batches = _like_gowalla(divisor), Batches.parts
    with TemporaryDirectory() as folder:
        one_step = patch.object(Batches, "parts", lambda *given: batches(*given)[:1])
        with one_step, patch.object(EASE, "sweep", lambda model, *_: model.inverse.fill_(1e-3)):
            fit_every_row(model_of(expression), graph, epochs=1).save(f"{folder}/model")
        recommender = graphrec.load(f"{folder}/model")
    users, items = (cycle(graph[kind].raw_id[::37]) for kind in ("user", "item"))
    requests = {
        "recommend": lambda: recommender.recommend(next(users)),
        "recommend_for": lambda: recommender.recommend_for(
            [next(items) for _ in range(5)], friends=[next(users), next(users)]
        ),
        "explain": lambda: recommender.explain(next(users), next(items)),
    }
    seconds = race(list(requests.values()), at_least=0.1)
    return {"dot product": recommender.scorer.factors() is not None} | {
        f"{name} ms": 1000 * each for name, each in zip(requests, seconds, strict=True)
    }


def latency(run: Run) -> pd.DataFrame:
    """The median of one request to a loaded model. A newcomer has five items and two friends."""
    divisor = 10 if run.quick else 1
    return pd.DataFrame([run.cell(partial(_latency, m, divisor), model=m) for m in FAMILIES])


def index(run: Run) -> pd.DataFrame:
    """The top 20 of IALS for 10,000 users, exactly and through ``indexed()``."""

    def measure(items: int) -> dict[str, float]:
        graph = generate(items // 4, items, 8 * items, groups=200, focus=0.9).graph()
        exact = fit_every_row("IALS", graph, epochs=4)
        indexed, users = exact.indexed(), graph["user"].raw_id[1:10_001]
        works = [partial(each.recommend, users, 20) for each in (exact, indexed)]
        true, found = (work() for work in works)
        seconds = race(
            [*works, *(partial(each.recommend, users[0], 20) for each in (exact, indexed))], 1, 0.2
        )
        return {
            "recall": len(found.merge(true, on=["user", "item"])) / len(true),
            "exact s": seconds[0],
            "indexed s": seconds[1],
            "one user, exact ms": 1000 * seconds[2],
            "one user, indexed ms": 1000 * seconds[3],
        }

    sizes = [50_000] if run.quick else [50_000, 500_000]
    return pd.DataFrame([run.cell(partial(measure, items), items=items) for items in sizes])


if __name__ == "__main__":
    main("serving", __doc__, newcomers, explanations, latency, index)
