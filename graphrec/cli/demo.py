"""A tour of graphrec on generated data."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import graphrec
from graphrec.datasets import generate
from graphrec.models import ARMF, KGCMC, BiasedMF, Biases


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
    comparison = graphrec.compare([Biases(), BiasedMF(), ARMF()], train, test=test, metrics="rmse")
    _say("\nRating error on held-out data. Cold users have fewer than five training ratings.")
    _say(str(comparison))

    with TemporaryDirectory() as folder:
        graphrec.fit(ARMF(), train).save(Path(folder, "model.graphrec"))
        recommender = graphrec.load(Path(folder, "model.graphrec"))
    _say(f"\nFrom a saved ARMF, for {newcomers.iloc[0]}, who has friends but no ratings:")
    _say(recommender.recommend(newcomers.iloc[0], k=3).round(2).to_string(index=False))

    ranker, user = graphrec.fit(KGCMC(), train, epochs=3), ratings.user[~is_held_out].iloc[0]
    _say("\nFrom KGCMC, which ranks, for someone new who likes item1 and item2:")
    _say(ranker.recommend_for(["item1", "item2"], k=3).round(2).to_string(index=False))
    _say("\nWhy it puts this item first. An effect is what the score would lose without that edge.")
    _say(str(ranker.explain(user, ranker.recommend(user, k=1).item[0], k=5)))
    _say("\nNext: graphrec train ratings.csv --trust trust.csv --out model.graphrec")


def _say(text: str) -> None:
    print(text, flush=True)
