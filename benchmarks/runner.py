"""What every benchmark script shares: options, cells that resume, timing and tables."""

import argparse
import ctypes
import json
import os
import platform
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import pandas as pd
import torch
from torch_geometric.data import HeteroData

import graphrec
from graphrec.data import RATES

RESULTS = Path(__file__).parent / "results"


class Run:
    """One script's results: a JSON line for each cell, so that a stopped run carries on."""

    def __init__(self, name: str, quick: bool, measures: bool = True) -> None:
        self.quick, self.measures, self.section = quick, measures, ""
        self.folder = RESULTS / "quick" if quick else RESULTS
        self.folder.mkdir(parents=True, exist_ok=True)
        self.path = self.folder / f"{name}.jsonl"

    def cell(self, measure: Callable[[], Mapping[str, Any]], **key: Any) -> dict[str, Any]:
        """``key`` joined with its figures, which are measured unless they are on file."""
        key = {"section": self.section, **key}
        for record in self._records():
            if record["key"] == key:
                return key | record["figures"]
        if not self.measures:
            return key
        print(*key.values(), sep=", ", file=sys.stderr, flush=True)
        figures = json.loads(json.dumps(measure()), parse_float=lambda x: float(f"{float(x):.6g}"))
        with self.path.open("a") as file:
            print(json.dumps({"key": key, "figures": figures, "on": _machine()}), file=file)
        return key | figures

    def forget(self) -> None:
        """Drop the present section's cells."""
        kept = [each for each in self._records() if each["key"]["section"] != self.section]
        self.path.write_text("".join(json.dumps(each) + "\n" for each in kept))

    def _records(self) -> list[dict[str, Any]]:
        return (
            list(map(json.loads, self.path.read_text().splitlines())) if self.path.exists() else []
        )


def main(name: str, description: str | None, *sections: Callable[[Run], pd.DataFrame]) -> None:
    """Run a script's sections, and print each one's table as Markdown."""
    by_name = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(f"python -m benchmarks.{name}", description=description)
    parser.add_argument("--quick", action="store_true", help="a small run, of under five minutes")
    parser.add_argument("--only", nargs="+", choices=list(by_name), default=list(by_name))
    parser.add_argument("--fresh", action="store_true", help="measure again what is on file")
    parser.add_argument("--report", action="store_true", help="measure nothing; leave gaps")
    options = parser.parse_args()
    run = Run(name, options.quick, measures=not options.report)
    for run.section in options.only:
        if options.fresh:
            run.forget()
        table = by_name[run.section](run).drop(columns="section", errors="ignore")
        print(f"\n## {run.section}\n\n{table.to_markdown(index=False, floatfmt='.4g')}", flush=True)


def every_row_a_like(graph: HeteroData) -> dict[str, float]:
    """The option of ``fit`` for the papers' protocol, in which even a low rating is a like."""
    return {"min_rating": 0} if "rating" in graph[RATES] else {}


def fit_every_row(model: Any, graph: HeteroData, **options: Any) -> graphrec.Recommender:
    return graphrec.fit(model, graph, **every_row_a_like(graph), **options)


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    """The result of ``work`` and its seconds."""
    began = perf_counter()
    return work(), perf_counter() - began


def race(works: Sequence[Callable[[], Any]], rounds: int = 5, at_least: float = 0) -> list[float]:
    """Each work's median seconds, after a warm-up. They take turns, so that noise hits all alike.

    Within a turn a work repeats for ``at_least`` seconds.
    """
    seconds: list[list[float]] = [[] for _ in works]
    for work in works:
        work()
    for _, (work, times) in product(range(rounds), zip(works, seconds, strict=True)):
        began = perf_counter()
        times.append(timed(work)[1])
        while perf_counter() - began < at_least:
            times.append(timed(work)[1])
    return [median(times) for times in seconds]


def resident(field: str) -> int:
    """The bytes of ``VmRSS:`` or of its peak, ``VmHWM:``. Linux only."""
    return 1024 * int(Path("/proc/self/status").read_text().split(field)[1].split()[0])


def restart_peak() -> int:
    """Forget the peak so far, and give the resident bytes."""
    ctypes.CDLL("libc.so.6").malloc_trim(0)  # or freed memory would hide what the next work needs
    Path("/proc/self/clear_refs").write_text("5")
    return resident("VmRSS:")


def peak_bytes(work: Callable[[], Any]) -> int:
    """How far ``work`` raises the process's resident memory."""
    before = restart_peak()
    work()
    return resident("VmHWM:") - before


def run_python(*arguments: str, **options: Any) -> dict[str, Any]:
    """The output, seconds and peak memory of a new Python process."""
    # A small parent of its own, because a child's peak starts from its parent's size.
    parent = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", parent, sys.executable, *arguments]
    output, seconds = timed(lambda: subprocess.check_output(command, text=True, **options))
    *lines, kilobytes = output.splitlines()
    return {"output": "\n".join(lines), "seconds": seconds, "peak_gb": int(kilobytes) * 1024 / 1e9}


def run_old_peer(script: str, *arguments: object) -> dict[str, float]:
    """The figures of a script in ``peers/``, under the Python that OLD_PEERS_PYTHON names.

    RecBole and PecanPy need NumPy 1, and gensim an older Python, so they live apart.
    """
    path = Path(__file__).parent / "peers" / script
    command = [os.environ["OLD_PEERS_PYTHON"], "-I", str(path), *map(str, arguments)]
    with TemporaryDirectory() as folder:  # RecBole writes logs where it runs
        return json.loads(subprocess.check_output(command, cwd=folder).splitlines()[-1])


def _machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    card = [torch.cuda.get_device_name()] if torch.cuda.is_available() else []
    processor = names[0] if names else platform.processor()
    return ", ".join(
        [processor, *card, f"{torch.get_num_threads()} threads", f"torch {version('torch')}"]
    )
