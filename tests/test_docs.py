"""The README's and the manual's Python runs, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

from graphrec.models.registry import built_in_models

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, scope = page.read_text(), {"__name__": __name__}
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, scope)
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (page.parent / target).exists()


def test_the_manual_names_every_model():
    text = (ROOT / "docs" / "models.md").read_text()
    assert [name for name in built_in_models() if f"`{name}`" not in text] == []
