"""Refusing work that cannot fit, before it starts."""

import psutil

from graphrec.errors import InputError


def require_memory(size: float, work: str, advice: str) -> None:
    """Refuse ``work`` if its estimated ``size`` in bytes exceeds the memory now available."""
    available = psutil.virtual_memory().available
    if size > available:
        raise InputError(
            f"{work} needs about {size / 1e9:,.1f} GB and {available / 1e9:,.1f} GB is "
            f"available; {advice}"
        )
