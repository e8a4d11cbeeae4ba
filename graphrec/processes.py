"""This process's place among those of ``torch.distributed``. Asking does not import torch."""

import sys
from typing import Any


def process_count() -> int:
    return group.get_world_size() if (group := _joined()) else 1


def process_number() -> int:
    return group.get_rank() if (group := _joined()) else 0


def is_first_process() -> bool:
    return process_number() == 0


def _joined() -> Any:
    group = sys.modules.get("torch.distributed")
    return group if group and group.is_available() and group.is_initialized() else None
