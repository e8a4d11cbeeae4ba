import logging

import torch

import graphrec.torch_state  # noqa: F401 (makes forks safe)
from graphrec.errors import InputError

_log = logging.getLogger(__name__)


def usable_device(device: str | torch.device) -> torch.device:
    """The device, once a tensor has been there and back. Solvers and times need float64."""
    try:
        torch.zeros(1, dtype=torch.float64, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        raise InputError(f"cannot use device {device!r}: {str(error).splitlines()[0]}") from None
    return torch.device(device)


def default_device(gpu: str | torch.device) -> torch.device:
    """The GPU if it is there and works, and otherwise the CPU."""
    try:
        return usable_device(gpu if torch.cuda.is_available() else "cpu")
    except InputError as error:
        _log.warning("%s; training on the CPU", error)
        return torch.device("cpu")
