"""Options that hold more than one plain value."""

import json
import sys
from pathlib import Path
from typing import Any

from graphrec.errors import InputError


def parse_columns(options: list[str] | None) -> dict[str, str | int | None]:
    """``rating=4,time=none`` as the ``columns`` of ``build_graph``."""
    pairs = _pairs([part for option in options or () for part in option.split(",")], "--columns")
    return {
        role: int(at) if at.isdecimal() else None if at.lower() == "none" else at
        for role, at in pairs.items()
    }


def parse_settings(options: list[str] | None) -> dict[str, Any]:
    """``factors=20`` or ``layers=64,32`` as a model's keyword arguments."""
    return {name: _value(text) for name, text in _pairs(options or [], "--set").items()}


def allow_local_imports() -> None:
    """Let a named module lie in the working folder, as it could under ``python -m``."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def _pairs(parts: list[str], option: str) -> dict[str, str]:
    for part in parts:
        if "=" not in part:
            raise InputError(f"{option} takes KEY=VALUE, not {part!r}")
    return {key.strip(): value.strip() for key, value in (part.split("=", 1) for part in parts)}


def _value(text: str) -> Any:
    if "," in text or text.startswith(("[", "(")):
        return [_value(part.strip()) for part in text.strip("[]()").split(",") if part.strip()]
    try:
        return json.loads("null" if text.lower() == "none" else text.lower())
    except ValueError:
        return text
