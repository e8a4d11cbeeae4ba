"""A tour of graphrec on generated data."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import graphrec
from graphrec.datasets import generate
from graphrec.models import ARMF, EASE, BiasedMF, Biases


def run_demo() -> None:
    logging.getLogger("graphrec").setLevel(logging.WARNING)  # the tour explains itself
    tables = generate(events=20_000)
    ratings = tables.interactions
    _say(
        f"Generated {len(ratings):,} ratings, {len(tables.trust):,} trust edges and "
        f"{len(tables.knowledge):,} facts, with planted tastes, friends and drift."
    )
    # Some users have named their friends but rated nothing yet, so only trust tells their taste.
    newcomers = ratings.user.drop_duplicates().iloc[::-5]
    is_held_out = ratings.user.isin(newcomers) | (ratings.time > ratings.time.quantile(0.9))
    train = tables.graph(interactions=ratings[~is_held_out])
    test = graphrec.build_graph(ratings[is_held_out])

    _say("\nTraining. The first run also compiles the kernels, which later runs reuse.")
    fitted = {
        type(model).__name__: graphrec.fit(model, train) for model in (Biases(), BiasedMF(), ARMF())
    }
    errors = {name: graphrec.evaluate(each, test, metrics="rmse") for name, each in fitted.items()}
    _say("\nRating error on held-out data. Cold users have fewer than five training ratings.")
    _say(pd.DataFrame(errors).T.round(3).to_string())

    with TemporaryDirectory() as folder:
        fitted["ARMF"].save(Path(folder, "model.graphrec"))
        recommender = graphrec.load(Path(folder, "model.graphrec"))
    _say(f"\nFrom the saved ARMF, for {newcomers.iloc[0]}, who has friends but no ratings:")
    _say(recommender.recommend(newcomers.iloc[0], k=5).round(2).to_string(index=False))

    ranking = graphrec.evaluate(graphrec.fit(EASE(), train), test, metrics=["recall", "ndcg"])
    _say(f"\nRanking with EASE:\n{ranking}")
    _say("\nNext: graphrec train ratings.csv --trust trust.csv --out model.graphrec")


def _say(text: str) -> None:
    print(text, flush=True)
