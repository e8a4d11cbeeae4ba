"""The result of ``compare``: its table, tests, plots and files."""

import json
import os
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from graphrec.atomic import replacing
from graphrec.errors import optional
from graphrec.experiments.statistics import Estimate, holm
from graphrec.processes import is_first_process
from graphrec.tables.writing import write_table

FILES = ("table.csv", "tests.csv", "runs.csv", "users.csv", "record.json", "comparison.png")
_KEYS = ("user", "rows", "warm", "model", "fold", "seed")


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """Figures are pooled over folds and averaged over seeds.

    Users are the units of every interval and test, so these say how a figure would vary with other
    users. They do not count the variation between seeds, which ``runs`` shows.

    Attributes:
        runs: A row for each model, fold and seed.
        users: A row for each user in each of those.
        record: The data's checksum, the split, the settings and the versions.
    """

    runs: pd.DataFrame
    users: pd.DataFrame
    record: dict[str, Any]

    @property
    def metrics(self) -> list[str]:
        return [name for name in self.users if name not in _KEYS]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each model, the best first.

        Each metric has its 95% interval (``_low``, ``_high``), and its figure for users with at
        least five training rows (``_warm``) and with fewer (``_cold``). ``p`` is that of
        :attr:`tests` against the best model, by the first metric.
        """
        rows: dict[str, dict[str, float]] = {}
        for model, users in self.users.groupby("model", sort=False):
            rows[model] = row = {}
            for metric in self.metrics:
                whole = Estimate.of(users, metric)
                row[metric], (row[f"{metric}_low"], row[f"{metric}_high"]) = (
                    whole.value,
                    whole.interval(),
                )
                for group, part in ("warm", users[users.warm]), ("cold", users[~users.warm]):
                    row[f"{metric}_{group}"] = Estimate.of(part, metric).value
        table = pd.DataFrame(rows).T.rename_axis("model")
        for metric in self.metrics[:1]:
            table = table.sort_values(metric, ascending=metric in ("rmse", "mae"), kind="stable")
            tests, best = self.tests[self.tests.metric == metric], table.index[0]
            ends = (tests[tests[a] == best].set_index(b).p for a, b in (("a", "b"), ("b", "a")))
            table["p"] = pd.concat(ends).astype(float)
        means = (
            self.runs.filter(regex=r"^(model|coverage@\d+|\w+_seconds)$").groupby("model").mean()
        )
        return table.join(means)

    @cached_property
    def tests(self) -> pd.DataFrame:
        """For each metric and pair of models, ``a`` minus ``b`` with its 95% interval.

        ``p`` is from a two-sided paired t-test, with Holm's correction over the metric's pairs.
        """
        rows = []
        for metric in self.metrics:
            by_model = self.users.groupby("model", sort=False)
            estimates = {model: Estimate.of(users, metric) for model, users in by_model}
            gaps = {(a, b): estimates[a].minus(estimates[b]) for a, b in combinations(estimates, 2)}
            corrected = holm(np.array([gap.p() for gap in gaps.values()]))
            rows += [
                (metric, *pair, gap.value, *gap.interval(), p)
                for (pair, gap), p in zip(gaps.items(), corrected, strict=True)
            ]
        return pd.DataFrame(rows, columns=["metric", "a", "b", "difference", "low", "high", "p"])

    def __repr__(self) -> str:
        shown = pd.DataFrame(index=self.table.index.rename(None))
        for metric in self.metrics:
            margin = (self.table[f"{metric}_high"] - self.table[metric]).map(" ± {:.4f}".format)
            shown[metric] = self.table[metric].map("{:.4f}".format) + margin
        for metric in self.metrics[:1]:
            shown[["warm", "cold"]] = self.table[[f"{metric}_warm", f"{metric}_cold"]].round(4)
            shown["p, against the best"] = self.table.p.map("{:.2g}".format, na_action="ignore")
        shown = shown.join(self.table.filter(like="coverage@").round(4))
        shown["fit, s"] = self.table.fit_seconds.round(1)
        return shown.to_string(na_rep="")

    def plot(self) -> Any:
        """A matplotlib figure: each metric with its interval, and the seconds of a fit."""
        table, names = self.table[::-1], [*self.metrics, "fit_seconds"]
        size = (2 + 3 * len(names), 1.2 + 0.4 * len(table))
        figure = optional("matplotlib.figure", "plot").Figure(size, layout="constrained")
        for axes, name in zip(
            figure.subplots(1, len(names), sharey=True, squeeze=False)[0], names, strict=True
        ):
            margin = table.get(f"{name}_high", table[name]) - table[name]
            axes.errorbar(table[name], range(len(table)), xerr=margin.fillna(0), fmt="o")
            axes.set(title=name.replace("_", " "), ylim=(-0.5, len(table) - 0.5))
            axes.set_yticks(range(len(table)), table.index.astype(str), parse_math=False)
            axes.grid(axis="x", alpha=0.3)
        return figure

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write ``table.csv``, ``tests.csv``, ``runs.csv``, ``users.csv`` and ``record.json``.

        With matplotlib installed, also ``comparison.png``.
        """
        if not is_first_process():
            return
        folder = Path(folder).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        tables = self.table.reset_index(), self.tests, self.runs, self.users
        for name, table in zip(FILES, tables, strict=False):
            write_table([table], folder / name)
        with replacing(folder / "record.json") as scratch:
            scratch.write_text(json.dumps(self.record, indent=1, default=str))
        if find_spec("matplotlib"):
            with replacing(folder / "comparison.png") as scratch:
                self.plot().savefig(scratch, format="png", dpi=120)
