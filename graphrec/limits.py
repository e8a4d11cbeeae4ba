"""Refusing work that cannot fit, before it starts."""

from pathlib import Path

import psutil
import torch

from graphrec.errors import TooLarge

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def require_memory(size: float, work: str, advice: str, device: torch.device | None = None) -> None:
    """Refuse ``work`` if its estimated ``size`` in bytes exceeds the memory now available."""
    available = psutil.virtual_memory().available
    if device is not None and device.type == "cuda":
        unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        available = torch.cuda.mem_get_info(device)[0] + unused
    elif _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdecimal():
        available = min(available, int(limit) - psutil.Process().memory_info().rss)
    if size > available:
        raise TooLarge(
            f"{work} needs about {size / 1e9:,.1f} GB and {available / 1e9:,.1f} GB is "
            f"available; {advice}"
        )
