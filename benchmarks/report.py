"""Fills the tables of docs/results.md from the data files: ``python -m benchmarks.report``.

A table stands between ``<!-- name -->`` and ``<!-- end -->``, where ``name`` is a function here.
"""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from benchmarks.published import RECORDS

RESULTS = Path(__file__).parent / "results"
PAGE = Path(__file__).parents[1] / "docs" / "results.md"


def cells(script: str, *sections: str) -> pd.DataFrame:
    records = map(json.loads, (RESULTS / f"{script}.jsonl").read_text().splitlines())
    kept = [each["key"] | each["figures"] for each in records if each["key"]["section"] in sections]
    return pd.DataFrame(kept).drop(columns="section")


def _text(value: object, digits: int | None) -> str:
    """Without ``digits``, a number gets three that count."""
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        digits = digits or (0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2)
        return f"{value:,.{digits}f}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return f"`{value}`" if re.fullmatch(r"[\w.]+\(.*\)", str(value)) else str(value)


def _markdown(table: pd.DataFrame, digits: int | None = None) -> str:
    rows = [[str(name)[:1].upper() + str(name)[1:] for name in table], ["---"] * table.shape[1]]
    rows += [[_text(value, digits) for value in row] for row in table.astype(object).to_numpy()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _wide(
    table: pd.DataFrame,
    figures: Sequence[str],
    digits: int | None = 3,
    rows: str = "model",
    columns: str = "data",
) -> str:
    """Means, several to a cell."""
    means = table.groupby([rows, columns], sort=False)[list(figures)].mean().dropna(how="all")
    joined = means.apply(lambda row: " / ".join(_text(x, digits) for x in row), axis=1).unstack()
    ordered = joined.reindex(table[rows].unique(), columns=table[columns].unique())
    return _markdown(ordered.rename_axis(rows).reset_index())


def records() -> str:
    table = cells("records", "recall")
    k, record, _, holder = zip(*table.data.map(RECORDS), strict=True)
    shown = {"data": table.data, "k": k, "model": table.model, "recall": table.recall}
    shown |= {"NDCG": table.ndcg, "seconds": table.seconds.round().astype(int)}
    shown |= {"record recall": record, "held by": holder}
    return _markdown(pd.DataFrame(shown), 4)


def path_records() -> str:
    table = cells("paths", "records")
    k, recall, ndcg, holder = zip(*table.data.map(RECORDS), strict=True)
    shown = {"data": table.data, "k": k, "recall": table.recall, "NDCG": table.ndcg}
    shown |= {"seconds": table.seconds.round().astype(int), "record recall": recall}
    return _markdown(pd.DataFrame(shown | {"record NDCG": ndcg, "held by": holder}), 4)


def path_speed() -> str:
    return _markdown(cells("paths", "speed"))


def path_scaling() -> str:
    return _markdown(cells("paths", "scaling"))


def auto_ranking() -> str:
    table = cells("auto", "ranking")
    figures = table.pivot_table("ndcg@10", "data", "model", sort=False)
    figures["auto over the best other"] = figures.auto / figures.drop(columns="auto").max(axis=1)
    auto = table[table.model == "auto"].set_index("data")
    figures["auto's seconds"] = auto.seconds.round().astype("Int64")
    figures["auto's choice"] = auto.fitted.str.findall(r"(?!Blend)\b(\w+)\(").str.join(" + ")
    return _markdown(figures.reset_index(), 3)


def auto_ratings() -> str:
    return _wide(cells("auto", "ratings"), ["rmse"], 4)


def newcomers() -> str:
    shown = ["trained on", "by items", "share", "by friends", "by both", "popularity"]
    return _markdown(cells("serving", "newcomers")[["data", "model", *shown]], 3)


def explanations() -> str:
    return _markdown(cells("serving", "explanations"), 3)


def latency() -> str:
    table = cells("serving", "latency")
    return _markdown(table.assign(**{"dot product": table["dot product"].map({True: "yes"})}))


def index() -> str:
    return _markdown(cells("serving", "index"))


def reading() -> str:
    return _markdown(cells("scale", "reading"))


def _stages() -> pd.DataFrame:
    table = cells("scale", "stages").melt(["events", "model"], var_name="stage").dropna()
    table = table[table.stage.str.endswith((" s", " GB"))]
    table[["stage", "unit"]] = table.stage.str.rsplit(n=1, expand=True)
    return table


def scale() -> str:
    stages = _stages()
    table = stages.pivot_table("value", ["model", "stage"], ["events", "unit"], sort=False)
    table = table.loc[stages.model.unique()].rename(index={"any": "all"})
    shown = {f"{n // 10**6} M": table[n][["s", "GB"]] for n in sorted(stages.events.unique())}
    shown["10 M over 1 M"] = shown["10 M"] / shown["1 M"]
    joined = {
        name: part.apply(lambda row: " / ".join(_text(x, None) for x in row.dropna()), axis=1)
        for name, part in shown.items()
    }
    return _markdown(pd.DataFrame(joined).reset_index())


def operations() -> str:
    table = cells("sweep", "operations")
    small, large = (table[table["size"] == x].set_index("operation") for x in ("small", "large"))
    shown = {"small, ms": small.ms, "large, ms": large.ms, "fastest peer": large.peer}
    shown |= {"times as fast, small": small.ratio, "large": large.ratio}
    return _markdown(pd.DataFrame(shown).reset_index())


def models() -> str:
    table, figures = cells("sweep", "models"), ["epoch s", "rest s", "ranking s"]
    table[figures] *= 1000
    return _wide(table, figures, None, columns="size")


def commands() -> str:
    return _wide(cells("sweep", "commands"), ["seconds"], 1, "command", "size")


def myfm() -> str:
    return _wide(cells("armf_peers", "accuracy").sort_values("model", kind="stable"), ["rmse"], 4)


def armf() -> str:
    published = cells("armf", "published").assign(data=lambda x: x.data + ", `paper()`")
    table = pd.concat([cells("armf", "defaults"), published]).query("factors == 10")
    for group in "", "_cold":  # pooled over the folds, since one has few cold users
        squares = (table[f"rmse{group}"] ** 2 * table[f"rows{group}"]).groupby(
            [table.data, table.model]
        )
        rows = table.groupby(["data", "model"])[f"rows{group}"]
        table[f"rmse{group}"] = (squares.transform("sum") / rows.transform("sum")) ** 0.5
    return _wide(table, ["rmse", "rmse_cold"])


def skip_gram() -> str:
    table = cells("armf_peers", "skip_gram").rename(columns={"ratio": "times as fast"})
    table["times as fast"] = table["times as fast"].map("{:.1f}".format)
    return _markdown(table.drop(columns=["M tokens", "ours s", "gensim s"]), 3)


def light_gcn_step() -> str:
    table = cells("engine", "light_gcn_step").set_index("data").T.sort_values("Gowalla")
    return _markdown(table.rename_axis("milliseconds a step").reset_index())


def attention() -> str:
    return _markdown(cells("engine", "attention"))


def recbole() -> str:
    return _markdown(cells("recbole", "speed").filter(regex=r"^model$| s$"))


def ranking() -> str:
    return _wide(cells("ranking", "accuracy"), ["recall@10", "ndcg@10"])


def magn() -> str:
    table = cells("magn", "baselines", "attention")
    return _wide(table[~table.model.str.contains('"user"')], ["recall@10", "ndcg@10"])


def mamf() -> str:
    table, figures = cells("mamf", "defaults", "baselines", "ablations"), ["hr@10", "ndcg@10"]
    known = table[table.data.str.startswith("Amazon")].assign(data=lambda x: x.data + ", known")
    known[figures] = known[[f"{name}, known" for name in figures]]
    return _wide(pd.concat([table, known]), figures)


def mamf_full_ranking() -> str:
    return _wide(cells("mamf", "full_ranking"), ["recall@10", "ndcg@10"])


def kgcmc() -> str:
    return _wide(cells("kgcmc", "last_fm", "published", "larger_sets"), ["recall@20", "ndcg@20"])


def drift() -> str:
    return _wide(cells("drift", "comparison"), ["ndcg@10", "ndcg@10_seen"], 4)


def drift_planted() -> str:
    return _wide(cells("drift", "planted"), ["ndcg@10"])


def drift_scaling() -> str:
    table = cells("drift", "scaling").assign(events=lambda x: x.events.map("{:,} events".format))
    return _wide(table, ["seconds", "MB"], None, "times", "events")


def plot_scale() -> None:
    from matplotlib.figure import Figure

    stages = _stages().query("model != 'any'")
    panels = {
        "seconds of an epoch": stages.query("stage == 'an epoch' and unit == 's'"),
        "GB at the highest stage": stages.query("unit == 'GB'"),
    }
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for axes, (title, panel) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for model, rows in panel.groupby("model"):
            axes.loglog(rows.groupby("events").value.max(), "o-", label=model)
        axes.set(title=title, xlabel="interactions")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper")
    figure.savefig(RESULTS / "scale.png", dpi=90)


def page() -> str:
    def filled(found: re.Match[str]) -> str:
        return f"<!-- {found[1]} -->\n{globals()[found[1]]()}\n<!-- end -->"

    return re.sub(r"(?s)<!-- (\w+) -->\n.*?<!-- end -->", filled, PAGE.read_text())


if __name__ == "__main__":
    PAGE.write_text(page())
    plot_scale()
