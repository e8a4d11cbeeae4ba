"""The error that stands for a caller's mistake."""

from numbers import Integral


class InputError(ValueError):
    """Data, settings or a file that graphrec cannot use. The message says what to change."""


def require_count(name: str, value: object, least: int = 1) -> None:
    """Refuse anything but a whole number of at least ``least``."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
