"""The ARMF paper's experiments: five folds of FilmTrust and CiaoDVD, at 5 and 10 factors."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from torch_geometric.data import HeteroData

import graphrec
from benchmarks.armf_peers import DATA, folds
from benchmarks.ranking import tested
from benchmarks.runner import Run, main
from graphrec import models

MODELS: dict[str, tuple[type[models.Model], dict[str, Any]]] = {
    "Biases": (models.Biases, {"factors": 0}),
    "BasicMF": (models.BasicMF, {}),
    "BiasedMF": (models.BiasedMF, {}),
    "SocialRec": (models.SocialRec, {}),
    "SocialMF": (models.SocialMF, {}),
    "SocialReg": (models.SocialReg, {}),
    "CUNE": (models.CUNE, {}),
    "NEMF": (models.NEMF, {}),
    "ARMF, DeepWalk": (models.ARMF, {"sampler": "deepwalk"}),
    "ARMF": (models.ARMF, {}),
}
GROUPS = ("", "_warm", "_cold")


def _measure(model: models.Model, train: HeteroData, test: HeteroData) -> dict[str, Any]:
    """A published model stops on a tenth of its training folds, which it does not learn from."""
    if not model.stops_early:
        return tested(model, train, test)[0]
    learn, valid = graphrec.split(train, by="random", sizes=(0.9, 0.1))
    recommender = graphrec.fit(model, learn, valid=valid)  # not compare, which keeps no history
    result = graphrec.evaluate(recommender, test)
    return result | result.counts | {"curve": recommender.history.rmse.round(4).tolist()}


def _cells(run: Run, published: bool) -> pd.DataFrame:
    rows = []
    for data in DATA:
        parts = folds(data, seed=0)[: 1 if run.quick else 5]
        for factors, name, fold in product(
            [10] if run.quick else [5, 10], MODELS, range(len(parts))
        ):
            cls, settings = MODELS[name]
            model = (cls.paper if published else cls)(**{"factors": factors} | settings)
            measure = partial(_measure, model, *parts[fold])
            rows.append(run.cell(measure, data=data, factors=factors, model=name, fold=fold))
    return pd.DataFrame(rows)


def _pooled(cells: pd.DataFrame) -> pd.DataFrame:
    """Errors over the ratings of all folds together, because a fold has few cold users."""

    def pool(folds: pd.DataFrame) -> pd.Series:
        figures = {}
        for group in GROUPS:
            mean = partial(np.average, weights=folds[f"rows{group}"])
            figures[f"rmse{group}"] = mean(folds[f"rmse{group}"] ** 2) ** 0.5
            figures[f"mae{group}"] = mean(folds[f"mae{group}"])
        return pd.Series(figures)

    return cells.groupby(["data", "factors", "model"], sort=False).apply(pool).reset_index()


def _plot_convergence(run: Run, cells: pd.DataFrame) -> None:
    from matplotlib.figure import Figure

    panels = cells[cells.fold == 0].groupby(["data", "factors"], sort=False)
    figure = Figure(figsize=(11, 3.6 * len(panels) / 2), layout="constrained")
    for axes, ((data, factors), panel) in zip(
        figure.subplots(len(panels) // 2, 2).flat, panels, strict=True
    ):
        for name, curve in zip(panel.model, panel.curve, strict=True):
            axes.plot(
                range(1, len(curve) + 1), curve, label=name, lw=2.5 if name == "ARMF" else 1.2
            )
        axes.set(title=f"{data}, {factors} factors", xlabel="epoch", ylabel="validation RMSE")
        axes.set_xscale("log")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper")
    figure.savefig(run.folder / "armf-convergence.png", dpi=90)


def defaults(run: Run) -> pd.DataFrame:
    return _pooled(_cells(run, published=False))


def published(run: Run) -> pd.DataFrame:
    cells = _cells(run, published=True)
    _plot_convergence(run, cells)
    return _pooled(cells)


if __name__ == "__main__":
    main("armf", __doc__, defaults, published)
