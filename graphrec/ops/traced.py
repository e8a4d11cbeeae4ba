"""Edges under ``torch.compile``, which can trace neither an Adjacency's caches nor our kernels.

The compiler sees one opaque operator. When it runs, it finds the real Adjacency, with its sorted
forms, and calls the usual backend.
"""

import weakref
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from graphrec.ops import backends
from graphrec.ops.adjacency import Adjacency, require_edge_index


def as_adjacency(edges: Tensor | Adjacency, size: Sequence[int] = ()) -> Adjacency:
    """``edges``, between ``size`` sources and targets, in the form that the operations take."""
    if not torch.compiler.is_compiling():
        return Adjacency(edges, size) if isinstance(edges, Tensor) else edges
    if _is_differentiated_by_torch_func():  # the compiler would make a second derivative zero
        raise NotImplementedError("operations over edges do not support torch.func")
    root: tuple
    if isinstance(edges, Tensor):
        require_edge_index(edges)
        root = _build(edges, size[0], size[1]), edges[0], edges[1], None
    elif isinstance(edges, Adjacency):
        root, size = (edges.handle, edges.source, edges.target, edges.weight), edges.size
    else:
        return edges
    # As a shape, because the compiler fails to carry symbolic numbers into a backward pass.
    sized = torch.empty(size[0], size[1], 0, device=edges.device)
    return TracedAdjacency((*root, sized))  # type: ignore[return-value]


@torch.compiler.assume_constant_result
def _is_differentiated_by_torch_func() -> bool:
    """Its ``grad`` and ``jvp`` wrap every new tensor."""
    probe = torch.zeros(())
    return torch.func.debug_unwrap(probe) is not probe


class TracedAdjacency:
    """Stands for the Adjacency that the attributes in ``route`` lead to from ``root``.

    ``root`` is a handle, and the sources, targets, weights and size to rebuild it from.
    """

    def __init__(self, root: tuple, route: tuple[str, ...] = ()) -> None:
        self.root, self.route, self.device = root, route, root[1].device
        self.weight_type = None if root[3] is None else root[3].dtype
        for step in route:
            if step == "incidence":
                self.weight_type = None
            elif step == "normalized":
                self.weight_type = self.weight_type or torch.float32

    def __len__(self) -> int:
        return self.root[1].shape[0]

    @property
    def size(self) -> tuple[int, int]:
        sources, targets, _ = self.root[4].shape
        for step in self.route:
            if step == "flipped":
                sources, targets = targets, sources
            elif step == "incidence":
                sources = self.root[1].shape[0]
        return sources, targets

    def _then(self, step: str) -> "TracedAdjacency":
        return TracedAdjacency(self.root, (*self.route, step))

    flipped = property(lambda self: self._then("flipped"))
    by_target = property(lambda self: self._then("by_target"))
    incidence = property(lambda self: self._then("incidence"))
    normalized = property(lambda self: self._then("normalized"))
    source = property(lambda self: self.run("source"))
    target = property(lambda self: self.run("target"))
    edge_index = property(lambda self: self.run("edge_index"))
    degree = property(lambda self: self.run("degree"))
    weight = property(lambda self: None if self.weight_type is None else self.run("weight"))

    @torch.compiler.disable
    def __getattr__(self, name: str) -> Any:
        """Anything else comes from the real adjacency, at the price of a break in the graph."""
        if name.startswith("_") or not hasattr(Adjacency, name):
            raise AttributeError(name)
        return getattr(_found(self.route, *self.root), name)

    def run(self, name: str, *values: Tensor | None) -> Tensor:
        """The backend's function of this name on ``values``, or without any the attribute."""
        for value in values:
            # A custom operator would drop a tangent without a word.
            if value is not None and unpack_dual(value).tangent is not None:
                raise NotImplementedError("operations over edges have no forward-mode derivative")
        return _run(" ".join(self.route), name, list(values), *self.root)


def primitive(name: str, adjacency: Any, *values: Any) -> Tensor:
    """Call the function of this name in the backend that suits ``values``."""
    if isinstance(adjacency, TracedAdjacency):
        return adjacency.run(name, *values)
    return getattr(backends.backend_for(values[0]), name)(adjacency, *values)


def _found(
    route: Sequence[str],
    handle: Tensor,
    source: Tensor,
    target: Tensor,
    weight: Tensor | None,
    sized: Tensor,
) -> Adjacency:
    root = Adjacency.of_handle(handle)
    if root is None:  # its owner let go of it before the backward pass
        root = Adjacency(torch.stack([source, target]), sized.shape[:2], weight)
    return reduce(getattr, route, root)


@torch.library.custom_op("graphrec::build_adjacency", mutates_args=())
def _build(edge_index: Tensor, sources: int, targets: int) -> Tensor:
    adjacency = Adjacency(edge_index, (sources, targets))
    # The adjacency lives as long as the handle's memory, which the backward pass keeps.
    memory = np.array([int(adjacency.handle)])
    weakref.finalize(memory, id, adjacency)
    return torch.from_numpy(memory)


@_build.register_fake
def _(edge_index: Tensor, sources: int, targets: int) -> Tensor:
    return torch.empty(1, dtype=torch.long, device="cpu")


@torch.library.custom_op("graphrec::over_edges", mutates_args=())
def _run(
    route: str,
    name: str,
    values: Sequence[Tensor | None],
    handle: Tensor,
    source: Tensor,
    target: Tensor,
    weight: Tensor | None,
    sized: Tensor,
) -> Tensor:
    adjacency = _found(route.split(), handle, source, target, weight, sized)
    result = primitive(name, adjacency, *values) if values else getattr(adjacency, name).clone()
    return result.contiguous()


@_run.register_fake
def _(route: str, name: str, values: Sequence[Tensor], *root: Any) -> Tensor:
    adjacency = TracedAdjacency(root, tuple(route.split()))
    edges, targets = root[1].shape[0], adjacency.size[1]
    if name == "gather":
        return values[0].new_empty(targets, *values[0].shape[1:])
    if values:
        return values[0].new_empty(edges, values[0].shape[1])
    shape = {"edge_index": (2, edges), "degree": (targets,)}.get(name, (edges,))
    kind = (adjacency.weight_type or torch.float32) if name in ("weight", "degree") else torch.long
    return torch.empty(shape, dtype=kind, device=adjacency.device)
