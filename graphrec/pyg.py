"""Imports PyG so that it works, quietly, on Python 3.15. Its users import this module first."""

import typing
import warnings
from typing import Any

import torch  # noqa: F401 (before the block below, which would undo its warning filters)

with warnings.catch_warnings():
    # PyG scripts two of its own classes on import, and a user can do nothing about it.
    warnings.filterwarnings("ignore", "`torch.jit.script`")
    from torch_geometric import inspector
    from torch_geometric.nn import sequential


def eval_type(value: Any, names: dict[str, Any]) -> Any:
    """The type that an annotation spells, among a module's ``names``."""

    def annotated() -> None: ...

    annotated.__annotations__ = {"value": value}
    return typing.get_type_hints(annotated, names, include_extras=True)["value"]


def mend_inspector() -> None:
    """PyG 2.8.1 omits an argument that Python 3.15 requires, so no ``MessagePassing`` builds."""
    try:
        inspector.eval_type("int", {})
    except TypeError:
        inspector.eval_type = sequential.eval_type = eval_type


mend_inspector()
