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
from graphrec.nn import views
from graphrec.serving import Explanation
from graphrec.training import Batches

PAGE = Path(__file__).with_suffix(".md")
PACKAGES = ("models", "nn", "samplers", "transforms", "datasets", "ops")
_CONSTRUCTED = (*PACKAGES[1:], "tables", "training")  # whose classes a user makes
_ARGUMENTS = r"(?m)^(Args|Attributes):\n((?: +.*\n?)+)"


def page() -> str:
    sections = {"graphrec": [*_exported(graphrec), Evaluation, Explanation, Comparison, Tuning]}
    for name in PACKAGES:
        sections[f"graphrec.{name}"] = _exported(import_module(f"graphrec.{name}"))
    sections["graphrec"].append(Batches)
    views_of = (each for each in vars(views).values() if inspect.isfunction(each))
    sections["graphrec.nn.views"] = [each for each in views_of if each.__module__ == views.__name__]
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
    members = (each for each in members if callable(each))
    return [each for each in members if getattr(each, "__module__", "").startswith("graphrec")]


def _entry(member: Any) -> Iterator[str]:
    yield f"### {member.__name__}"
    if inspect.isclass(member) and issubclass(member, Model):
        yield from _model(member)
    elif not inspect.isclass(member) or member.__module__.split(".")[1] in _CONSTRUCTED:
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
    """With every setting in place, whichever class or group explains it."""
    if cls not in built_in_models().values():
        yield _markdown(cls.__doc__)
        return
    yield _markdown(re.sub(_ARGUMENTS, "", inspect.cleandoc(cls.__doc__ or "")))
    meanings = {}
    for holder in Model, *cls.groups, *reversed(cls.__mro__[: cls.__mro__.index(Model)]):
        if found := re.search(_ARGUMENTS, inspect.cleandoc(holder.__doc__ or "")):
            for names, text in _explained(found[2]):
                meanings |= dict.fromkeys(names.split(", "), _markdown(text))
    usual, published = cls().settings, cls.paper().settings
    rows = [
        f"| `{name}` | `{value!r}` | {f'`{published[name]!r}`' * (published[name] != value)} "
        f"| {meanings[name]} |"
        for name, value in usual.items()
    ]
    yield "\n".join(["| Setting | Default | `paper()` | Meaning |", "|---|---|---|---|", *rows])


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
    text = re.sub(_ARGUMENTS, _fields, text)
    return re.sub(r"(?<!`)``(?!`)", "`", text).replace("::\n", ":\n").strip()


def _formula(found: re.Match[str]) -> str:
    lines = (" ".join(part.split()) for part in found[1].split("\n\n"))
    return "\n\n".join(f"```math\n{line}\n```" for line in lines)


def _explained(block: str) -> Iterator[tuple[str, str]]:
    for name, _, text in (each.partition(":") for each in re.split(r"\n(?= {4}\S)", block)):
        yield name.strip(), " ".join(text.split())


def _fields(found: re.Match[str]) -> str:
    return "".join(f"- `{name}`: {text}\n" for name, text in _explained(found[2]))


if __name__ == "__main__":
    PAGE.write_text(page())
