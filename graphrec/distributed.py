"""Several processes under ``torch.distributed``. With only one, each of these does nothing."""

import atexit
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
import torch.distributed as dist
from torch import Tensor

from graphrec.errors import InputError, TooLarge
from graphrec.processes import process_count, process_number


def own_device(device: str | torch.device) -> str | torch.device:
    """Under ``torchrun``, a GPU means this process's own. No other is touched."""
    if not (_is_launched() and str(device).startswith("cuda") and torch.cuda.is_available()):
        return device
    if (number := int(os.environ["LOCAL_RANK"])) >= (count := torch.cuda.device_count()):
        raise InputError(f"there are more processes than the {count} GPU(s); use device='cpu'")
    torch.cuda.set_device(number)
    return torch.device("cuda", number)


def join(device: torch.device) -> None:
    """Under ``torchrun``, meet the other processes."""
    if _is_launched() and not dist.is_initialized():
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
        atexit.register(lambda: dist.destroy_process_group() if dist.is_initialized() else None)


def _is_launched() -> bool:
    return dist.is_available() and dist.is_torchelastic_launched()


@contextmanager
def refused_together() -> Iterator[None]:
    """What is too large for one process is refused by all, or the others would wait for it."""
    refusals: list[TooLarge | None] = [None] * process_count()
    try:
        yield
    except TooLarge as error:
        refusals[process_number()] = error
    if process_count() > 1:
        dist.all_gather_object(refusals, refusals[process_number()])
    if refusal := next(filter(None, refusals), None):
        raise refusal


def agreed[T](value: T) -> T:
    """The first process's value, so that all take the same decision."""
    box = [value]
    if process_count() > 1:
        dist.broadcast_object_list(box)
    return box[0]


def copy_from_first(tensors: Iterable[Tensor]) -> None:
    for tensor in tensors if process_count() > 1 else ():
        dist.broadcast(tensor, 0)


def add_up(tensor: Tensor) -> Tensor:
    """The sum over the processes. A sparse tensor sends only its rows, which NCCL cannot add."""
    if process_count() == 1:
        return tensor
    if not tensor.is_sparse:
        dist.all_reduce(tensor)
        return tensor
    tensor = tensor.coalesce()
    counts = tensor.indices().new_zeros(process_count())
    counts[process_number()] = len(tensor.values())
    sizes, joined = add_up(counts).tolist(), []
    for own in tensor.indices()[0], tensor.values():
        parts = [own.new_zeros(max(sizes), *own.shape[1:]) for _ in sizes]
        parts[process_number()][: len(own)] = own
        dist.all_gather(parts, parts[process_number()].clone())
        joined.append(torch.cat([part[:size] for part, size in zip(parts, sizes, strict=True)]))
    return torch.sparse_coo_tensor(joined[0][None], joined[1], tensor.shape, check_invariants=False)
