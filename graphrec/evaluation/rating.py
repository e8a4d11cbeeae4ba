"""Errors of predicted ratings."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from torch_geometric.data import HeteroData

from graphrec.data import RATES
from graphrec.errors import InputError
from graphrec.evaluation.result import Evaluation
from graphrec.serving import Catalogue, Scorer

RATING_METRICS = ("rmse", "mae")
WARM_FROM = 5  # training ratings


class RatingProtocol:
    """Predicts every test rating, and reports all, warm and cold users."""

    def __init__(self, catalogue: Catalogue, test: HeteroData, metrics: Sequence[str]) -> None:
        if "rating" not in test[RATES]:
            raise InputError(f"{metrics[0]} needs ratings, and the held-out data has none")
        self.test, self.metrics = test, metrics
        user, item = test[RATES].edge_index.numpy()
        self.users = catalogue.users.find(test["user"].raw_id)[user]
        self.items = catalogue.items.find(test["item"].raw_id)[item]
        self.is_warm = (
            catalogue.trained_on[self.users.clip(max=len(catalogue.trained_on) - 1)] >= WARM_FROM
        )

    def __call__(self, scorer: Scorer) -> Evaluation:
        error = scorer.pairs(self.users, self.items).astype(float) - self.test[RATES].rating.numpy()
        groups = {"": error, "_warm": error[self.is_warm], "_cold": error[~self.is_warm]}
        figures = {
            metric + group: float(_finish(metric, _term(metric, part).mean()))
            for group, part in groups.items()
            for metric in self.metrics
            if len(part)
        }
        is_known = scorer.knows_users(self.users) & scorer.knows_items(self.items)
        counts = {f"rows{group}": len(part) for group, part in groups.items()}
        counts["rows_fallback"] = int((~is_known).sum())

        user = self.test[RATES].edge_index[0].numpy()
        tested, row, rows = np.unique(user, return_inverse=True, return_counts=True)
        per_user = {
            metric: _finish(metric, np.bincount(row, _term(metric, error)) / rows)
            for metric in self.metrics
        }
        index = pd.Index(self.test["user"].raw_id[tested], name="user")
        return Evaluation(figures, counts, pd.DataFrame(per_user, index))


def _term(metric: str, error: np.ndarray) -> np.ndarray:
    return error**2 if metric == "rmse" else abs(error)


def _finish(metric: str, mean: np.ndarray) -> np.ndarray:
    return mean**0.5 if metric == "rmse" else mean
