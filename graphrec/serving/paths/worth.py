"""What each kind of path is worth on the training data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from graphrec.errors import optional
from graphrec.serving.paths.plan import Plan
from graphrec.serving.record import Verdict


@dataclass(frozen=True, repr=False)
class PathWorth:
    """How much better the ranker orders its candidates with each kind of path than without.

    It is measured during training, on the hidden edges of users whom the ranker has not yet seen.
    Kinds that say the same each look small, since the others stand in for the missing one.

    Attributes:
        table: ``kind``, its number of ``paths``, the ``gain`` in NDCG@10 as a share, and ``z``,
            which is that gain in paired standard errors.
    """

    table: pd.DataFrame

    @classmethod
    def of(cls, plan: Plan, worth: np.ndarray) -> "PathWorth":
        paths = [sum(path.kind == kind for path in plan.paths) for kind in plan.kinds]
        columns = {"kind": plan.kinds, "paths": paths, "gain": worth[:, 0], "z": worth[:, 1]}
        return cls(pd.DataFrame(columns).sort_values("gain", ascending=False, ignore_index=True))

    def verdicts(self) -> dict[str, Verdict]:
        """For trust, knowledge and time. The order of events counts as time."""
        table = self.table.replace({"kind": {"order": "time"}}).sort_values("z")
        rows = table[table.kind.isin(["trust", "knowledge", "time"])].itertuples()
        return {row.kind: Verdict(gain=row.gain, z=row.z) for row in rows}

    def __repr__(self) -> str:
        shown = {"gain": "{:+.1%}".format, "z": "{:+.1f}".format}
        return self.table.to_string(index=False, formatters=shown)

    def plot(self, axes: Any = None) -> Any:
        """Draw the gains as bars of two standard errors either way, and return the axes."""
        pyplot, table = optional("matplotlib.pyplot", "plot"), self.table[::-1]
        axes = axes or pyplot.figure(layout="constrained").gca()
        errors = (200 * table.gain / table.z).fillna(0).abs()
        with pyplot.rc_context({"text.parse_math": False}):  # an edge type's name may hold dollars
            axes.barh(table.kind, 100 * table.gain, xerr=errors, color="#9ecae1")
        axes.set_xlabel("NDCG@10 gained (%)")
        return axes
