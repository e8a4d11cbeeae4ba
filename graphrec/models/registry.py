"""Models by name."""

import sys
from functools import cache
from importlib import import_module
from typing import TypeGuard

from graphrec import models
from graphrec.errors import InputError
from graphrec.models.base import Model


@cache
def built_in_models() -> dict[str, type[Model]]:
    """Every model that ships with graphrec. Exporting one from the package registers it."""
    exported = (getattr(models, name) for name in models.__all__)
    generic = Model, models.Blend
    return {cls.__name__: cls for cls in exported if _is_model(cls) and cls not in generic}


def name_of(cls: type[Model]) -> str:
    """The name under which :func:`find_model` finds a class."""
    if cls is models.Blend or built_in_models().get(cls.__name__) is cls:
        return cls.__name__
    return f"{cls.__module__}:{cls.__qualname__}"


def find_model(name: str, *, may_import: bool = True) -> type[Model]:
    """A built-in model by its name in any letter case, or ``package.module:Class``."""
    module, colon, _ = name.partition(":")
    if name == "Blend" and not may_import:
        return models.Blend
    if not colon:
        for known, cls in built_in_models().items():
            if known.lower() == name.lower():
                return cls
        raise InputError(f"no model is named {name!r}; there are {', '.join(built_in_models())}")
    if may_import:
        try:
            import_module(module)
        except (ImportError, ValueError, TypeError) as error:
            raise InputError(f"cannot import {module!r}: {error}") from None
        if _is_model(found := getattr(sys.modules[module], name.partition(":")[2], None)):
            return found
        raise InputError(f"{name} is not a subclass of graphrec.models.Model")
    # Only classes that exist already are looked at, so a name from a file runs nothing.
    defined = [Model]
    for cls in defined:
        defined.extend(cls.__subclasses__())
    for cls in reversed(defined):
        if name_of(cls) == name:
            return cls
    raise InputError(
        f"the model's class {name} is not built in; if you trust it, import {module} first "
        f"(on the command line: --import {module})"
    )


def _is_model(candidate: object) -> TypeGuard[type[Model]]:
    return isinstance(candidate, type) and issubclass(candidate, Model)
