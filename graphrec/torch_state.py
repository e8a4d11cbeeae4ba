"""Working beside a program that has its own use for torch's global state."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_generator_lock = threading.RLock()


def mixed_seed(*entropy: int) -> int:
    return int(np.random.SeedSequence(entropy).generate_state(1)[0])


@contextmanager
def seeded(device: torch.device, *entropy: int) -> Iterator[None]:
    """Seed torch's global generator, which models draw from, and restore it afterwards.

    A process has only one, so threads take turns.
    """
    with _generator_lock, torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(mixed_seed(*entropy))
        if device.type == "cuda":
            index = torch.cuda.current_device() if device.index is None else device.index
            torch.cuda.default_generators[index].manual_seed(mixed_seed(*entropy))
        yield


@contextmanager
def usual_defaults() -> Iterator[None]:
    """In this thread, make float32 tensors on the CPU whatever the program's defaults are."""
    with ExitStack() as stack:
        if torch.get_default_dtype() != torch.float32:
            stack.enter_context(_Float32())
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        yield


class _Float32(TorchFunctionMode):
    """Narrows each result that has the default type only because it is the default."""

    def __torch_function__(
        self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        kwargs, default = kwargs or {}, torch.get_default_dtype()
        if func in (torch.rand, torch.randn) and kwargs.get("dtype") is None:
            kwargs["dtype"] = torch.float32  # so that a seed gives the usual numbers
        result = func(*args, **kwargs)
        if not isinstance(result, Tensor) or result.dtype != default or func is Tensor.double:
            return result
        given = [
            x for y in (*args, *kwargs.values()) for x in (y if type(y) in (list, tuple) else [y])
        ]
        is_asked = any(
            isinstance(x, np.ndarray) or getattr(x, "dtype", x) is default for x in given
        )
        return result if is_asked else result.float()


def _after_fork() -> None:
    """OpenMP's threads stay in the parent, and a child that used them would wait for ever."""
    global _generator_lock
    _generator_lock = threading.RLock()
    torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
