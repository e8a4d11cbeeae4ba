"""Intervals and paired tests, with users as the independent units."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit


class Estimate(NamedTuple):
    """A figure, and how far each user pulls it (the delta method for a ratio of sums)."""

    value: float
    pulls: pd.Series

    @classmethod
    def of(cls, users: pd.DataFrame, metric: str) -> "Estimate":
        """Rating errors are means over rows, and ranking metrics over users."""
        users = users[users[metric].notna()]
        if users.empty:
            return cls(np.nan, pd.Series())
        weight = users.rows if metric in ("rmse", "mae") else pd.Series(1, users.index)
        terms, share = users[metric] ** (2 if metric == "rmse" else 1), weight / weight.sum()
        mean = float(share @ terms)
        pulls = (share * (terms - mean)).groupby(users.user, sort=False).sum()
        if metric == "rmse":
            return cls(mean**0.5, pulls / (2 * mean**0.5 or 1))
        return cls(mean, pulls)

    def minus(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.pulls.sub(other.pulls, fill_value=0))

    def error(self) -> float:
        return float(self.pulls.std() * len(self.pulls) ** 0.5)

    def interval(self) -> tuple[float, float]:
        margin = stdtrit(len(self.pulls) - 1, 0.975) * self.error()
        return self.value - margin, self.value + margin

    def p(self) -> float:
        """The two-sided chance of a value this far from zero, if the true one is zero."""
        if not self.value or len(self.pulls) < 2:
            return 1.0
        return 2 * stdtr(len(self.pulls) - 1, -abs(self.value) / max(self.error(), 1e-300))


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's correction for making all these tests at once."""
    order = p.argsort()
    corrected = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return corrected[order.argsort()]
