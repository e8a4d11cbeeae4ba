"""A pretend ``cuda:0`` for machines without a GPU: tensors compute on the CPU and report CUDA.

    with simulated_cuda() as traffic:
        ...  # anything with device="cuda"
    print(traffic)

Triton's kernels run in its interpreter, given ``TRITON_INTERPRET=1``.

It shows
    * CUDA's errors for mixed devices in an operation (forward or backward), for ``.numpy()``, for
      a generator of the other device, and for a host tensor given to a Triton kernel;
    * which random stream is drawn from, since the device has its own default generator;
    * the calls at which the host would wait for the device, and the bytes copied each way.

It cannot show
    * speed, memory, races, streams, several GPUs, NCCL, cuDNN, compiled Triton or torch.compile;
    * CUDA's rounding, its random numbers, or an operation or a type that only the CPU has;
    * CUDA's autocast rules: ``autocast("cuda")`` turns on the CPU's, for host tensors too;
    * waits inside a CUDA kernel's launcher. A listed call counts once, so counts are a guide
      and mostly too low; ``torch.cuda.set_sync_debug_mode`` on a GPU gives the real ones;
    * other threads, to which every tensor is a CPU tensor; pinned memory; files that remember or
      are read straight to a device (``torch.load`` gives host tensors: move them with ``.to``).

A tensor is on the device if its storage is marked, so views and parameters need no special care.
"""

import os
import sys
import sysconfig
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any, Self
from unittest.mock import patch

import torch
import torch._dynamo  # optimizers import it late, and it must not meet the stand-ins
from torch import Tensor
from torch.overrides import TorchFunctionMode, redispatch_function
from torch.utils._python_dispatch import TorchDispatchMode

_CUDA, _MEMORY = torch.device("cuda", 0), 16 << 30
_HostGenerator = torch.Generator
_LIBRARIES = (__file__, *(sysconfig.get_path(name) for name in ("stdlib", "purelib")))
_ANSWERS = {
    Tensor.device.__get__: _CUDA,
    Tensor.is_cuda.__get__: True,
    Tensor.is_cpu.__get__: False,
    Tensor.get_device: 0,
}
_FROM_DATA = (torch.tensor, torch.as_tensor, torch.asarray, Tensor.new_tensor)
_BACKWARD = (Tensor.backward, torch.autograd.backward, torch.autograd.grad)
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
_WAITING_TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
_WAITING_UNTAGGED = {"_coalesce", "_linalg_check_errors", "_linalg_eigh", "_linalg_svd"}


@dataclass
class Traffic:
    """What has passed between host and device. A blocking copy either way is a wait too."""

    waits: Counter[tuple[str, str]] = field(default_factory=Counter)  # by call and "file:line"
    to_host: int = 0  # bytes
    to_device: int = 0

    @property
    def syncs(self) -> int:
        return self.waits.total()

    def reset(self) -> None:
        self.waits, self.to_host, self.to_device = Counter(), 0, 0

    def wait(self, call: str) -> None:
        """Charge a wait to the nearest caller that is not an installed library."""
        frame = sys._getframe()
        while frame.f_back and frame.f_code.co_filename.startswith((*_LIBRARIES, "<frozen")):
            frame = frame.f_back
        self.waits[call, f"{os.path.relpath(frame.f_code.co_filename)}:{frame.f_lineno}"] += 1

    def copy(self, tensor: Tensor, *, up: bool, non_blocking: bool = False) -> None:
        size = _dense(tensor).nbytes
        self.to_device += size * up
        self.to_host += size * (not up)
        if size and not non_blocking:
            self.wait("copy to device" if up else "copy to host")

    def __str__(self) -> str:
        head = f"{self.syncs:,} syncs, {self.to_host:,} B to host, {self.to_device:,} B to device"
        most = (f"{n:8,}  {call} at {place}" for (call, place), n in self.waits.most_common(5))
        return "\n".join([head, *most])


def _dense(tensor: Tensor) -> Tensor:
    """The part that carries the mark."""
    if tensor.layout == torch.strided:
        return tensor
    with torch._C._DisableTorchDispatch():
        return tensor._values() if tensor.is_sparse else tensor.values()


def _on_device(tensor: Tensor) -> bool:
    return getattr(_dense(tensor).untyped_storage(), "simulated_cuda", False)


def _tensors(*values: Any) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors(*value)


def _mark[T](result: T, on_device: bool) -> T:
    for tensor in _tensors(result):
        _dense(tensor).untyped_storage().simulated_cuda = on_device
    return result


def _is_cuda(device: torch.device | str | int) -> bool:
    device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    if device.type == "cuda" and device.index:
        raise RuntimeError("CUDA error: invalid device ordinal")
    return device.type == "cuda"


class _AnyGenerator(type(_HostGenerator)):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, _HostGenerator)


class _Generator(_HostGenerator, metaclass=_AnyGenerator):
    """Stands in for ``torch.Generator``. Only those for the device are of this class."""

    device = _CUDA

    def __new__(cls, device: torch.device | str | int = "cpu") -> Self:
        return super().__new__(cls) if _is_cuda(device) else _HostGenerator(device)


class _Move(torch.autograd.Function):
    """A copy to the other side, whose gradient is copied back."""

    @staticmethod
    def forward(ctx: Any, tensor: Tensor, traffic: Traffic, non_blocking: bool) -> Tensor:
        ctx.traffic, up = traffic, not _on_device(tensor)
        traffic.copy(tensor, up=up, non_blocking=non_blocking)
        return _mark(tensor.clone(), up)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return _Move.apply(grad, ctx.traffic, False), None, None


class _Kernels(TorchDispatchMode):
    """Sees every ATen operation: checks its devices, counts its wait, and marks its result."""

    def __init__(self, traffic: Traffic, generator: torch.Generator) -> None:
        super().__init__()
        self.traffic, self.generator = traffic, generator
        self.makes_on_device = False  # where an operation with no tensor input puts its result

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch._C.DisableTorchFunction():
            return self._run(func, func.overloadpacket.__name__, args, kwargs or {})

    def _run(self, func: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        inputs = list(_tensors(*args, *kwargs.values()))
        if not (any(map(_on_device, inputs)) if inputs else self.makes_on_device):
            return func(*args, **kwargs)
        if name == "copy_":
            if (up := _on_device(args[0])) != _on_device(args[1]):
                self.traffic.copy(args[0], up=up, non_blocking=any(args[2:]))
            return func(*args, **kwargs)
        if name == "_pack_padded_sequence":  # its lengths and batch sizes live on the host
            if _on_device(args[1]):
                raise RuntimeError("'lengths' argument should be a 1D CPU int64 tensor")
            data, batch_sizes = func(*args, **kwargs)
            return _mark(data, True), batch_sizes
        self._check(name, args, inputs, args[0] if name.endswith("_") else kwargs.get("out"))
        if self._waits(func, name, args, kwargs):
            self.traffic.wait("item" if name == "_local_scalar_dense" else name)
        is_random = torch.Tag.nondeterministic_seeded in func.tags
        with self._own_stream() if is_random else nullcontext():
            return _mark(func(*args, **kwargs), True)

    def _check(self, name: str, args: Any, inputs: list[Tensor], written: object) -> None:
        """Indices may come from the host, and so may a scalar that is only read."""
        indices = list(_tensors(args[1])) if name in _INDEXING else []
        for tensor in (each for each in inputs if not _on_device(each)):
            if any(tensor is index for index in indices):
                self.traffic.copy(tensor, up=True)
            elif (tensor.dim() or tensor is written or name == "stack") and name != "set_":
                raise RuntimeError(
                    "Expected all tensors to be on the same device, but found at least two "
                    f"devices, cuda:0 and cpu! (in {name})"
                )

    @staticmethod
    def _waits(func: Any, name: str, args: Any, kwargs: dict[str, Any]) -> bool:
        if name in _INDEXING:  # a mask needs nonzero, unless x[mask] = scalar makes it a fill
            is_fill = name != "index" and args[2].numel() == 1 and not _on_device(args[2])
            masks = (x for x in _tensors(args[1]) if x.dtype == torch.bool and _on_device(x))
            return not is_fill and any(True for _ in masks)
        is_sized = kwargs.get("output_size") is not None
        return name in _WAITING_UNTAGGED or not (is_sized or _WAITING_TAGS.isdisjoint(func.tags))

    @contextmanager
    def _own_stream(self) -> Iterator[None]:
        """Lend the device generator's state to the host's, which is what CPU kernels read."""
        hosts = torch.default_generator.get_state()
        torch.default_generator.set_state(self.generator.get_state())
        try:
            yield
        finally:
            self.generator.set_state(torch.default_generator.get_state())
            torch.default_generator.set_state(hosts)


class _Calls(TorchFunctionMode):
    """Sees Python's calls: answers questions about the device, and takes "cuda" out of them."""

    def __init__(self, kernels: _Kernels) -> None:
        self.kernels, self.traffic = kernels, kernels.traffic

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if func in _ANSWERS:
            return _ANSWERS[func] if _on_device(args[0]) else func(*args)
        if func in (Tensor.to, Tensor.cuda, Tensor.cpu, Tensor.type_as):
            return self._to(func, *args, **kwargs)
        if func in (Tensor.numpy, Tensor.__array__) and _on_device(args[0]):
            raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu()")
        if func is Tensor.tolist and _on_device(args[0]):
            self.traffic.copy(args[0], up=False)
        if func is torch._C._nn._parse_to:  # Module.to reads its arguments
            return func(*args, **kwargs)

        on_device = any(map(_on_device, _tensors(*args, *kwargs.values())))
        is_placed = kwargs.get("device") is not None
        if is_placed and (on_device := _is_cuda(kwargs["device"])):
            kwargs["device"] = "cpu"
        if func in _FROM_DATA:
            return self._place(func(*args, **kwargs), on_device)
        rng = kwargs.get("generator")
        if rng is not None and (type(rng) is _Generator) != on_device:
            wanted = "cuda" if on_device else "cpu"
            raise RuntimeError(f"Expected a '{wanted}' device type for generator, not {rng.device}")

        outer, self.kernels.makes_on_device = self.kernels.makes_on_device, on_device
        try:
            if func in _BACKWARD:  # which calls back into Python, where this mode must be on
                with self:
                    return redispatch_function(func, types, args, kwargs)
            result = func(*args, **kwargs)
        finally:
            self.kernels.makes_on_device = outer
        return _mark(result, on_device) if is_placed or func is Tensor.__deepcopy__ else result

    def _to(self, func: Any, tensor: Tensor, *args: Any, copy: bool = False, **kwargs: Any) -> Any:
        if func is Tensor.cuda:
            args = (next(iter(args), None) or kwargs.pop("device", None) or _CUDA,)
        elif func is Tensor.cpu:
            args = ("cpu",)
        device, dtype, non_blocking, _ = torch._C._nn._parse_to(*args, **kwargs)
        if device is not None and device.type not in ("cpu", "cuda"):
            return func(tensor, *args, **kwargs)
        like = next(_tensors(args), tensor if device is None else None)
        on_device = _is_cuda(device) if like is None else _on_device(like)
        layout = kwargs.get("memory_format", torch.preserve_format)
        tensor = tensor.to(dtype or tensor.dtype, copy=copy, memory_format=layout)
        return self._place(tensor, on_device, non_blocking)

    def _place(self, tensor: Tensor, on_device: bool, non_blocking: bool = False) -> Tensor:
        is_there = _on_device(tensor) == on_device
        return tensor if is_there else _Move.apply(tensor, self.traffic, non_blocking)


def _launcher(interpret: Callable[..., Any]) -> Callable[..., Any]:
    """Triton's interpreter copies arguments to the host, which a real launch would not."""

    def launch(self: Any, *args: Any, **kwargs: Any) -> Any:
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
            if not all(_on_device(x) for x in _tensors(*args, *kwargs.values()) if x.numel()):
                raise ValueError("Pointer argument cannot be accessed from Triton (cpu tensor?)")
            return interpret(self, *args, **kwargs)

    return launch


def _stand_ins(traffic: Traffic, generator: torch.Generator) -> dict[str, Any]:
    def as_cpu(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda kind="cuda", *rest: function("cpu" if kind == "cuda" else kind, *rest)

    def constant(value: object) -> Callable[..., Any]:
        return lambda *_, **__: value

    constants = {
        "is_available": True,
        "is_initialized": True,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "device_count": 1,
        "current_device": 0,
        "get_device_name": "simulated",
        "mem_get_info": (_MEMORY, _MEMORY),
        "memory_stats": Counter(),
        "memory.memory_stats": Counter(),
        "_exchange_device": 0,
        "_maybe_exchange_device": 0,
        "random._lazy_init": None,
        "random.current_device": 0,
    }
    autocast = "is_autocast_enabled set_autocast_enabled get_autocast_dtype set_autocast_dtype"
    found = {
        **{f"torch.cuda.{name}": constant(value) for name, value in constants.items()},
        **{f"torch.{name}": as_cpu(getattr(torch, name)) for name in autocast.split()},
        "torch.Generator": _Generator,
        "torch.cuda.default_generators": (generator,),
        "torch.cuda.manual_seed_all": generator.manual_seed,
        "torch.cuda.set_device": _is_cuda,
        "torch.cuda.synchronize": lambda device=None: traffic.wait("synchronize"),
        "torch.accelerator.current_accelerator": constant(None),
        "torch.backends.cudnn.is_acceptable": constant(False),
    }
    if find_spec("triton"):
        from triton.runtime.interpreter import GridExecutor

        found["triton.runtime.interpreter.GridExecutor.__call__"] = _launcher(GridExecutor.__call__)
    return found


@contextmanager
def simulated_cuda() -> Iterator[Traffic]:
    """Have a ``cuda:0`` in this thread."""
    kernels = _Kernels(Traffic(), _Generator(_CUDA))
    with ExitStack() as stack:
        for name, value in _stand_ins(kernels.traffic, kernels.generator).items():
            stack.enter_context(patch(name, value))
        with kernels, _Calls(kernels):
            yield kernels.traffic
