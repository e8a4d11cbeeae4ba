"""Every public operation on a small and a large generated graph, beside a peer where one exists."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import cycle, product
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from torch_geometric.data import HeteroData
from torch_geometric.loader import LinkLoader
from torch_geometric.transforms import RandomLinkSplit
from torch_geometric.utils import structured_negative_sampling

import graphrec
from benchmarks.runner import Run, fit_every_row, main, race, run_python, timed
from graphrec import samplers, transforms
from graphrec.data import RATES, Sizes
from graphrec.data.events import merge_repeats
from graphrec.datasets import Tables, generate
from graphrec.models import BPRMF, EASE, IALS
from graphrec.models.registry import built_in_models

SIZES = {"small": (700, 900, 15_000), "large": (12_000, 7_000, 250_000)}

Work = Callable[[], object]


@cache
def _tables(size: str) -> Tables:
    return generate(*SIZES[size], groups=13, focus=0.55, seed=7)


@cache
def _parts(size: str) -> tuple[HeteroData, ...]:
    return graphrec.split(merge_repeats(_tables(size).graph()), by="user", sizes=(0.9, 0.1))


def _sizes(run: Run) -> list[str]:
    return list(SIZES)[: 1 if run.quick else 2]


def _sampling(size: str) -> Iterator[tuple[str, Work, dict[str, Work]]]:
    graph = _parts(size)[0]
    likes, (users, items, *_) = graph[RATES].edge_index, Sizes.of(graph)
    network = transforms.PseudoSimilar()(graph)
    for name in "VDWalk", "DeepWalk", "WeightedWalk", "BiasedWalk":
        yield name, partial(getattr(samplers, name)(8), network), {}
    yield (
        "NegativeSampler",
        lambda: samplers.NegativeSampler(likes, (users, items))(likes[0]),
        {"PyG": partial(structured_negative_sampling, likes, max(users, items))},
    )
    sampler = samplers.NeighbourSampler(transforms.AddReverseEdges()(graph), [10, 5])
    loader = LinkLoader(sampler.graph, sampler, (RATES, likes), batch_size=1024, shuffle=True)
    yield "a batch of NeighbourSampler", lambda: next(iter(loader)), {}
    yield "PseudoSimilar", partial(transforms.PseudoSimilar(), graph), {}
    yield "SimilarFriends", partial(transforms.SimilarFriends(samplers.VDWalk(8)), network), {}
    yield "KCore", partial(transforms.KCore(5), graph), {}
    yield (
        "split",
        partial(graphrec.split, graph, by="random"),
        {"PyG": partial(RandomLinkSplit(0.1, 0.1, neg_sampling_ratio=0, edge_types=RATES), graph)},
    )


def _serving(size: str, folder: str) -> Iterator[tuple[str, Work, dict[str, Work]]]:
    """implicit takes and gives bare indices, where graphrec's times include ids and a table."""
    from implicit.cpu.als import AlternatingLeastSquares
    from implicit.evaluation import ranking_metrics_at_k

    from benchmarks.peers import ranking

    train, test = _parts(size)
    ours, (likes, wanted) = fit_every_row(IALS(), train), map(ranking.matrix, (train, test))
    theirs = ranking.implicit_model(train, 12)[0]
    ours.save(f"{folder}/ours")
    theirs.save(f"{folder}/theirs.npz")
    users, raw_users = cycle(range(0, likes.shape[0], 7)), cycle(train["user"].raw_id[::7])
    items, raw_items = likes[5].indices, train["item"].raw_id

    def implicit(method: str, *arguments: object, **options: object) -> dict[str, Work]:
        return {"implicit": partial(getattr(theirs, method), *arguments, **options)}

    yield (
        "fit IALS",
        partial(fit_every_row, IALS(), train),
        {"implicit": partial(ranking.implicit_als, train, IALS().epochs)},
    )
    yield (
        "fit BPRMF.paper, 20 epochs",
        partial(fit_every_row, BPRMF.paper(), train, epochs=20),
        {
            "Cornac": partial(ranking.cornac_bpr, train, 20),
            "implicit": partial(ranking.implicit_bpr, train, 20),
        },
    )
    yield (
        "fit EASE",
        partial(fit_every_row, EASE.paper(), train),
        {"Cornac": partial(ranking.cornac_ease, train)},
    )
    yield "save", partial(ours.save, f"{folder}/ours"), implicit("save", f"{folder}/theirs.npz")
    yield (
        "load",
        partial(graphrec.load, f"{folder}/ours"),
        {"implicit": partial(AlternatingLeastSquares.load, f"{folder}/theirs.npz")},
    )
    yield (
        "recommend for one",
        lambda: ours.recommend(next(raw_users)),
        {"implicit": lambda: theirs.recommend(user := next(users), likes[user])},
    )
    yield (
        "recommend for all",
        ours.recommend,
        implicit("recommend", list(range(likes.shape[0])), likes),
    )
    yield (
        "recommend_for",
        partial(ours.recommend_for, raw_items[items]),
        implicit("recommend", 0, likes[5], recalculate_user=True),
    )
    yield "similar_items", partial(ours.similar_items, raw_items[3]), implicit("similar_items", 3)
    yield (
        "evaluate",
        partial(graphrec.evaluate, ours, test),
        {"implicit": partial(ranking_metrics_at_k, theirs, likes, wanted, show_progress=False)},
    )
    yield "predict 10,000", partial(ours.predict, _tables(size).interactions[:10_000]), {}
    yield "explain", partial(ours.explain, "user5", "item3"), {}


def operations(run: Run) -> pd.DataFrame:
    """``ratio`` is the fastest peer's time over ours."""

    def measure(ours: Work, peers: dict[str, Work]) -> dict[str, object]:
        seconds, *theirs = race([ours, *peers.values()], rounds=3, at_least=0.1)
        if not peers:
            return {"ms": 1000 * seconds}
        best, peer = min(zip(theirs, peers, strict=True))
        return {"ms": 1000 * seconds, "peer": peer, "peer ms": 1000 * best, "ratio": best / seconds}

    with TemporaryDirectory() as folder:
        return pd.DataFrame(
            run.cell(partial(measure, *works), operation=name, size=size)
            for size in _sizes(run)
            for part in (_sampling(size), _serving(size, folder))
            for name, *works in part
        )


def models(run: Run) -> pd.DataFrame:
    """One epoch of each default, the rest of that ``fit``, and the top 10 for every user."""

    def measure(name: str, size: str) -> dict[str, float]:
        if size == "small":
            fit_every_row(name, generate(100, 80, 2000).graph(), epochs=1).recommend()  # kernels
        model = built_in_models()[name]()
        model = model.with_settings(**{k: v[len(v) // 2] for k, v in model.choices().items()})
        recommender, seconds = timed(lambda: fit_every_row(model, _parts(size)[0], epochs=1))
        epoch = float(recommender.history.seconds[0])
        return {
            "epoch s": epoch,
            "rest s": seconds - epoch,
            "ranking s": timed(recommender.recommend)[1],
        }

    cells = product(built_in_models(), _sizes(run))
    return pd.DataFrame([run.cell(partial(measure, *c), model=c[0], size=c[1]) for c in cells])


def commands(run: Run) -> pd.DataFrame:
    """Whole processes. Most of a short one is imports."""
    lines = {
        "import torch_geometric": ["-c", "import torch_geometric"],
        "import graphrec": ["-c", "import graphrec"],
        "import all of graphrec": ["-c", "from graphrec import compare, fit, load"],
    }
    for line in (
        "train likes.csv --model ials --min-rating 0 --out model",
        "predict model likes.csv --out out.csv",
        "recommend model --out out.csv",
        "recommend-for model --item item1",
        "explain model --user user1 --item item1",
        "similar model --item item1",
        "export model --out out.csv",
        "evaluate model likes.csv --include-seen",
        "compare likes.csv --models ials,itempop --min-rating 0 --out results",
        "tune likes.csv --model ials --min-rating 0 --trials 3",
    ):
        lines[f"graphrec {line.split()[0]}"] = ["-m", "graphrec", *line.split()]
    rows = []
    for size in _sizes(run):
        with TemporaryDirectory() as folder:
            _tables(size).interactions.to_csv(Path(folder, "likes.csv"), index=False)
            fit_every_row(IALS(), _parts(size)[0]).save(Path(folder, "model"))

            def measure(name: str, folder: str = folder) -> dict[str, float]:
                cost = run_python(*lines[name], cwd=folder)
                return {"seconds": cost["seconds"], "peak GB": cost["peak_gb"]}

            names = [name for name in lines if size == "small" or "import" not in name]
            rows += [run.cell(partial(measure, name), command=name, size=size) for name in names]
    return pd.DataFrame(rows)


if __name__ == "__main__":
    main("sweep", __doc__, operations, models, commands)
