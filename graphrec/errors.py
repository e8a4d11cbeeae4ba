"""The error that stands for a caller's mistake."""

from importlib import import_module
from numbers import Integral
from types import ModuleType


class InputError(ValueError):
    """Data, settings or a file that graphrec cannot use. The message says what to change."""


class TooLarge(InputError):
    """Work that cannot fit in memory. Most is refused before it starts."""


class Diverged(InputError):
    """Training left the finite numbers."""


def require_count(name: str, value: object, least: int = 1) -> None:
    """Refuse anything but a whole number of at least ``least``."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")


def optional(module: str, extra: str) -> ModuleType:
    """Import a library that one of graphrec's extras brings."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"this needs {module}: pip install 'graphrec[{extra}]'") from None
