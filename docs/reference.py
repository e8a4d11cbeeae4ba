"""Writes ``reference.md`` from the docstrings: ``python -m docs.reference``."""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import graphrec
from graphrec.evaluation import Evaluation
from graphrec.experiments import Comparison, Tuning
from graphrec.models import Model
from graphrec.models.registry import built_in_models
from graphrec.serving import Explanation

PAGE = Path(__file__).with_suffix(".md")
PACKAGES = ("models", "nn", "samplers", "transforms", "datasets", "ops")


def page() -> str:
    sections = {"graphrec": [*_exported(graphrec), Evaluation, Explanation, Comparison, Tuning]}
    for name in PACKAGES:
        sections[f"graphrec.{name}"] = _exported(import_module(f"graphrec.{name}"))
    # The models' shared settings are explained by base classes that are not exported.
    bases = (base for cls in built_in_models().values() for base in cls.__mro__)
    listed = sections["graphrec.models"]
    listed += dict.fromkeys(
        base for base in bases if issubclass(base, Model) and base not in listed
    )
    links = ", ".join(f"[`{name}`](#{name.replace('.', '')})" for name in sections)
    parts = [
        "# Reference",
        "`python -m docs.reference` writes this page from the docstrings.",
        links,
    ]
    for name, members in sections.items():
        parts.append(f"## {name}")
        for member in members:
            parts += _entry(member)
    return "\n\n".join(filter(None, parts)) + "\n"


def _exported(module: Any) -> list[Any]:
    members = (getattr(module, name) for name in module.__all__)
    return [each for each in members if getattr(each, "__module__", "").startswith("graphrec")]


def _entry(member: Any) -> Iterator[str]:
    yield f"### {member.__name__}"
    if inspect.isclass(member) and issubclass(member, Model):
        yield from _model(member)
    elif not inspect.isclass(member) or member.__module__.split(".")[1] in PACKAGES[1:]:
        yield f"`{member.__name__}{_signature(member)}`"
        yield _markdown(member.__doc__)
    else:
        yield _markdown(member.__doc__)
    for name, value in vars(member).items() if inspect.isclass(member) else ():
        is_property = isinstance(value, property | cached_property)
        is_own = member not in built_in_models().values() and not name.startswith("_")
        if is_own and (is_property or inspect.isroutine(value)) and getattr(member, name).__doc__:
            found = getattr(member, name)
            yield f"**`.{name}{'' if is_property else _signature(found)}`**"
            yield _markdown(found.__doc__)


def _model(cls: type[Model]) -> Iterator[str]:
    yield _markdown(cls.__doc__)
    if bases := [base.__name__ for base in cls.__mro__[1:] if issubclass(base, Model)]:
        yield f"It also takes the settings of {', '.join(f'`{name}`' for name in bases)}."
    if cls in built_in_models().values():
        yield f"Defaults: `{_signature(cls)[4:-1]}`"
        if changed := repr(cls.paper()).partition("(")[2][:-1]:
            yield f"`paper()` changes: `{changed}`"


def _signature(member: Any) -> str:
    signature = inspect.signature(member)
    kept = (each for each in signature.parameters.values() if each.name != "self")
    plain = [each.replace(annotation=each.empty) for each in kept]
    return str(signature.replace(parameters=plain, return_annotation=signature.empty))


def _markdown(docstring: str | None) -> str:
    text = inspect.cleandoc(docstring or "")
    text = re.sub(r"\.\. math::\s*(.+(?:\n(?:\n(?= ))? +.+)*)", _formula, text)
    text = re.sub(r":math:`([^`]+)`", r"$`\1`$", text)
    text = re.sub(r":(?:class|func|meth|attr):`~?([^`]+)`", r"`\1`", text)
    text = re.sub(r"(?m)^(Args|Attributes):\n((?: +.*\n?)+)", _fields, text)
    return re.sub(r"(?<!`)``(?!`)", "`", text).replace("::\n", ":\n").strip()


def _formula(found: re.Match[str]) -> str:
    lines = (" ".join(part.split()) for part in found[1].split("\n\n"))
    return "\n\n".join(f"```math\n{line}\n```" for line in lines)


def _fields(found: re.Match[str]) -> str:
    fields = (each.partition(":") for each in re.split(r"\n(?= {4}\S)", found[2]))
    return "".join(f"- `{name.strip()}`: {' '.join(text.split())}\n" for name, _, text in fields)


if __name__ == "__main__":
    PAGE.write_text(page())
