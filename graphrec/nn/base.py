"""What the layers share: their inputs, and the choice between fused and plain message passing."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any

from torch import Tensor
from torch.utils.hooks import RemovableHandle
from torch_geometric.nn import MessagePassing
from torch_geometric.typing import OptTensor  # on Python 3.12, PyG cannot read `Tensor | None`

from graphrec.errors import InputError
from graphrec.ops import Adjacency, neighbour_sum
from graphrec.ops.traced import as_adjacency

Features = Tensor | tuple[Tensor, Tensor | None]
Edges = Tensor | Adjacency

_PLAIN_STEPS = ("message", "aggregate", "update")
_BEFORE_KERNEL = "register_message_and_aggregate_forward_pre_hook"
_AFTER_KERNEL = "register_message_and_aggregate_forward_hook"


def _noted(register: Callable[..., RemovableHandle]) -> Callable[..., RemovableHandle]:
    """PyG has no public list of a layer's hooks, but a hook's handle leads to it."""

    @wraps(register)
    def note(self: "FusedMessagePassing", hook: Callable[..., Any]) -> RemovableHandle:
        handle = register(self, hook)
        self._hooks[register.__name__] = handle.hooks_dict_ref()
        return handle

    return note


class FusedMessagePassing(MessagePassing):
    r"""A ``MessagePassing`` layer that sums its messages without storing them.

    .. math:: y_i = \sum_{j \to i} w_{ji}\, x_j

    :meth:`message` is the definition, and :meth:`message_and_aggregate` is the kernel that
    computes the same sum. :meth:`propagate` takes the kernel unless that could be told apart:

    - a subclass overrides ``message``, ``aggregate`` or ``update``;
    - a hook is registered on ``propagate``, ``message`` or ``aggregate``;
    - ``explain`` is on, ``aggr`` is not a sum, or ``fuse`` has been set to ``False``.

    Features are one tensor, or a pair for the two rows of a bipartite ``edge_index``. Edges are
    a plain ``edge_index``, which is sorted on each call, or an :class:`~graphrec.ops.Adjacency`.

    Args:
        **kwargs: Arguments of ``MessagePassing``, such as ``flow``.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"aggr": "sum"} | kwargs, node_dim=0)
        self.fuse = self.aggr in ("sum", "add") and _kernel_is_current(type(self))
        self._kernel_arguments = list(signature(self.message_and_aggregate).parameters)[1:]
        self._hooks: dict[str, Any] = {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # PyG replaces an inherited propagate with one that it generates.
        cls.propagate = cls.propagate  # type: ignore[method-assign]

    @property
    def is_fused(self) -> bool:
        """Whether :meth:`propagate` would now call :meth:`message_and_aggregate`."""
        if self.explain or not self.fuse:
            return False
        for name in _PLAIN_STEPS:
            if name in self.__dict__:
                return False
        for kind, hooks in self._hooks.items():
            if hooks and kind not in (_BEFORE_KERNEL, _AFTER_KERNEL):
                return False
        return True

    def adjacency(
        self, x: Features, edge_index: Edges, size: tuple[int, int] | None = None
    ) -> Adjacency:
        """``edge_index`` as an ``Adjacency`` between the nodes of ``x``, or of ``size``."""
        if size is None and isinstance(edge_index, Tensor):
            first, second = pair(x)
            if first is None or second is None:
                raise InputError("give size, or features for both ends of the edges")
            size = (first.shape[0], second.shape[0])
        return as_adjacency(edge_index, size or ())

    def oriented(self, value: Any) -> Any:
        """Swap the ends of an ``Adjacency`` or a pair if ``flow`` is ``"target_to_source"``.

        That turns the caller's order into senders first, and back again.
        """
        if self.flow == "source_to_target":
            return value
        return value[::-1] if isinstance(value, tuple) else value.flipped

    def propagate(
        self, edge_index: Edges, size: tuple[int, int] | None = None, **kwargs: Any
    ) -> Tensor:
        """PyG's ``propagate``, which here also takes an ``Adjacency``.

        An adjacency's fixed weights reach :meth:`message` as a factor of ``edge_weight``.
        """
        adjacency = self.adjacency(kwargs.get("x", (None, None)), edge_index, size)
        if not self.is_fused:
            weight, fixed = kwargs.get("edge_weight"), adjacency.weight
            if fixed is not None:
                weight = fixed if weight is None else weighted(weight, fixed)
            kwargs["edge_weight"] = weight
            return super().propagate(adjacency.edge_index, adjacency.size, **kwargs)

        adjacency = self.oriented(adjacency)
        if "x" in kwargs:
            kwargs["senders"], kwargs["receivers"] = self.oriented(pair(kwargs["x"]))
        kwargs = {name: kwargs[name] for name in self._kernel_arguments if name in kwargs}
        for hook in self._hooks.get(_BEFORE_KERNEL, {}).values():
            adjacency, kwargs = hook(self, (adjacency, kwargs)) or (adjacency, kwargs)
        out = self.message_and_aggregate(adjacency, **kwargs)
        for hook in self._hooks.get(_AFTER_KERNEL, {}).values():
            changed = hook(self, (adjacency, kwargs), out)
            out = out if changed is None else changed
        return out

    def message(self, x_j: Tensor, edge_weight: OptTensor) -> Tensor:
        """What each edge carries: its sender's features times its weight."""
        return x_j if edge_weight is None else weighted(x_j, edge_weight)

    def message_and_aggregate(
        self, adjacency: Adjacency, senders: Tensor, edge_weight: OptTensor = None
    ) -> Tensor:
        """Each receiver's sum of :meth:`message`, over an adjacency from senders to receivers.

        An override may name any argument of :meth:`propagate`, and ``senders`` and ``receivers``
        for the two ends of ``x``.
        """
        return neighbour_sum(adjacency, senders, edge_weight)


for _step in "propagate", "message", "aggregate", "message_and_aggregate":
    for _name in f"register_{_step}_forward_pre_hook", f"register_{_step}_forward_hook":
        setattr(FusedMessagePassing, _name, _noted(getattr(MessagePassing, _name)))


def pair(x: Features) -> tuple[Tensor, Any]:
    """The features of the nodes in the first row of an ``edge_index``, and in the second."""
    return (x, x) if isinstance(x, Tensor) else (x[0], x[1])


def weighted(values: Tensor, weight: Tensor) -> Tensor:
    """``values`` times a ``weight`` that has only their leading dimensions."""
    weight = weight.to(values.dtype) if values.is_floating_point() else weight
    return values * weight.view(*weight.shape, *[1] * (values.dim() - weight.dim()))


def _kernel_is_current(layer: type) -> bool:
    """Whether no class has changed the plain steps since one defined the fused step."""
    for ancestor in layer.__mro__:
        if "message_and_aggregate" in vars(ancestor):
            return layer.update is MessagePassing.update  # type: ignore[attr-defined]
        if any(name in vars(ancestor) for name in _PLAIN_STEPS):
            break
    return False
