"""Several processes under ``torch.distributed``. With only one, each of these does nothing."""

import atexit
import os
from collections.abc import Iterable

import torch
import torch.distributed as dist
from torch import Tensor

from graphrec.processes import process_count, process_number


def join(device: torch.device) -> torch.device:
    """Under ``torchrun``, meet the other processes. Returns this one's device."""
    if not (dist.is_available() and dist.is_torchelastic_launched()):
        return device
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    if not dist.is_initialized():
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
        atexit.register(lambda: dist.destroy_process_group() if dist.is_initialized() else None)
    return device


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
