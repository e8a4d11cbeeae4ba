"""The papers' line charts."""

import pandas as pd

from benchmarks.runner import Run


def lines(run: Run, table: pd.DataFrame, x: str, y: str, panel: str, line: str = "model") -> None:
    """Save a chart of ``y`` against ``x`` for each ``panel``, named after the present section."""
    from matplotlib.figure import Figure

    if not len(panels := table.dropna(subset=y).groupby(panel, sort=False)):
        return
    rows = -(-len(panels) // 2)
    figure = Figure(figsize=(10, 3.2 * rows), layout="constrained")
    for at, (title, part) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, 2, at, title=str(title), xlabel=x, ylabel=y)
        for name, points in part.sort_values(x).groupby(line):
            axes.plot(points[x].map("{:g}".format), points[y], "o-", label=name)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right upper")
    figure.savefig(run.folder / f"{run.path.stem}-{run.section}.png", dpi=90)


def by_length(run: Run, table: pd.DataFrame) -> pd.DataFrame:
    """Chart each data set's metrics against the length of the list, and return the table."""
    long = table.melt(["data", "model"], list(table.filter(like="@")), "metric", "figure")
    long[["metric", "k"]] = long.metric.str.split("@", expand=True)
    panel = long.data + ", " + long.metric
    lines(run, long.assign(k=long.k.astype(int), panel=panel), "k", "figure", "panel")
    return table
