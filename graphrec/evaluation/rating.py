"""Errors of predicted ratings."""

from collections.abc import Sequence

import pandas as pd
from torch import Tensor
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
        self.users, self.items = catalogue.locate(test)
        self.is_warm = catalogue.trained_on[self.users] >= WARM_FROM

    def __call__(self, scorer: Scorer) -> Evaluation:
        error = scorer.pairs(self.users, self.items).double() - self.test[RATES].rating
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

        user = self.test[RATES].edge_index[0]
        rows = user.bincount()
        tested = rows.nonzero().flatten()
        per_user = {
            metric: _finish(metric, user.bincount(_term(metric, error)) / rows)[tested].numpy()
            for metric in self.metrics
        }
        index = pd.Index(self.test["user"].raw_id[tested.numpy()], name="user")
        return Evaluation(figures, counts, pd.DataFrame(per_user, index))


def _term(metric: str, error: Tensor) -> Tensor:
    return error.square() if metric == "rmse" else error.abs()


def _finish(metric: str, mean: Tensor) -> Tensor:
    return mean.sqrt() if metric == "rmse" else mean
