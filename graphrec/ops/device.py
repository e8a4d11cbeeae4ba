import torch

import graphrec.torch_state  # noqa: F401 (makes forks safe)
from graphrec.errors import InputError


def usable_device(device: str | torch.device) -> torch.device:
    """The device, once a tensor has been there and back."""
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"cannot use device {device!r}: {str(error).splitlines()[0]}") from None
    return torch.device(device)
