"""An epoch and a full evaluation on ML-100K, beside RecBole at its default sizes and batch."""

import json
from functools import partial
from typing import Any

import pandas as pd

import graphrec
from benchmarks.runner import Run, fit_every_row, main, race, run_old_peer
from graphrec import models
from graphrec.data import RATES
from graphrec.datasets import MovieLens100K, MovieLens100KKG

_SAME = {"max_steps": None, "method": "adam", "learning_rate": 0.001}
_ONE_NEGATIVE = _SAME | {"objective": "logistic", "negatives": 1}

# RecBole's name, its settings beyond the defaults, its epochs, and ours at the same sizes.
# Its slowest epochs are extrapolated from their first steps.
PAIRS: dict[str, tuple[dict[str, Any], int, models.Model]] = {
    "NeuMF": (
        {"time_evaluation": True},
        10,
        models.NCF(factors=64, layers=(128, 64), **_ONE_NEGATIVE),
    ),
    "GCMC": (
        {},
        2,
        models.GCMC.paper(
            factors=64, hidden=500, node_dropout=0.3, dropout=0.3, averaging=0, **_ONE_NEGATIVE
        ),
    ),
    "CFKG": ({}, 3, models.CFKG.paper(**_SAME)),
    "RippleNet": (
        {"most_steps": 8},
        1,
        models.RippleNet.paper(factors=64, memory=64, **_ONE_NEGATIVE),
    ),
    "GRU4Rec": ({"train_neg_sample_args": None}, 1, models.GRU4Rec(negatives=2048, **_SAME)),
    "NAIS": (
        {"time_evaluation": True, "most_steps": 8},
        1,
        models.NAIS.paper(factors=64, hidden=64, **_ONE_NEGATIVE),
    ),
}


def _measure(name: str) -> dict[str, float]:
    settings, epochs, model = PAIRS[name]
    theirs = run_old_peer("recbole_epoch.py", name, epochs, json.dumps(settings))

    sources = MovieLens100KKG()
    tables = {table: sources.find(pattern) for table, pattern in sources.tables.items()}
    graph = graphrec.build_graph(sources.find(MovieLens100K.parts[0]), **tables)
    train, valid, _ = graphrec.split(graph, by="last" if model.needs_time else "user")
    model = model.with_settings(batch_size=-(-train[RATES].num_edges // theirs["steps"]))
    recommender = fit_every_row(model, train, epochs=max(2, epochs))
    ours = {"epoch s": recommender.history.seconds.min()}
    if "evaluation s" in theirs:
        ours["evaluation s"] = race([partial(graphrec.evaluate, recommender, valid)], 3)[0]
    figures = {count: theirs[count] for count in ("steps", "their steps timed")}
    for work, seconds in ours.items():
        figures |= {
            f"our {work}": seconds,
            f"their {work}": theirs[work],
            work.replace(" s", " ratio"): theirs[work] / seconds,
        }
    return figures


def speed(run: Run) -> pd.DataFrame:
    names = list(PAIRS)[:3] if run.quick else PAIRS
    return pd.DataFrame(run.cell(partial(_measure, name), model=name) for name in names)


if __name__ == "__main__":
    main("recbole", __doc__, speed)
