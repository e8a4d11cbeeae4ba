"""Recommendation on PyTorch Geometric.

The public names load on first use, so that ``graphrec --help`` does not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from graphrec.version import __version__ as __version__

if TYPE_CHECKING:
    from graphrec.data import build_graph, folds, split
    from graphrec.errors import InputError
    from graphrec.evaluation import evaluate
    from graphrec.experiments import compare, tune
    from graphrec.serving import Recommender, load
    from graphrec.tables import TextFile
    from graphrec.training import Interrupted, fit, refit

__all__ = [
    "InputError",
    "Interrupted",
    "Recommender",
    "TextFile",
    "build_graph",
    "compare",
    "evaluate",
    "fit",
    "folds",
    "load",
    "refit",
    "split",
    "tune",
]

_HOMES = {
    "InputError": "errors",
    "Interrupted": "training",
    "Recommender": "serving",
    "TextFile": "tables",
    "build_graph": "data",
    "compare": "experiments",
    "evaluate": "evaluation",
    "fit": "training",
    "folds": "data",
    "load": "serving",
    "refit": "training",
    "split": "data",
    "tune": "experiments",
}
_SUBPACKAGES = ("data", "datasets", "models", "nn", "ops", "samplers", "training", "transforms")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"graphrec.{_HOMES[name]}"), name)
    if name in _SUBPACKAGES:
        return import_module(f"graphrec.{name}")
    raise AttributeError(f"module 'graphrec' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES]
