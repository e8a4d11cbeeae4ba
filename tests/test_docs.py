"""The README's, the manual's and the tutorials' Python runs, and generated pages are current."""

import re
import runpy
from pathlib import Path

import matplotlib
import pytest

from benchmarks import report
from docs import reference
from graphrec.models.registry import built_in_models

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "tutorials" / "README.md", *sorted(ROOT.glob("docs/*.md"))]

matplotlib.use("Agg")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, scope = page.read_text(), {"__name__": __name__}
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, scope)
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (page.parent / target).exists()


@pytest.mark.parametrize("script", sorted(ROOT.glob("tutorials/*.py")), ids=lambda path: path.stem)
def test_a_tutorial_prints_and_draws(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out and list(tmp_path.glob("*.png"))
    assert script.name in (script.parent / "README.md").read_text()


def test_the_manual_names_every_model():
    text = (ROOT / "docs" / "choosing.md").read_text()
    assert [name for name in built_in_models() if f"`{name}`" not in text] == []


def test_the_reference_follows_the_docstrings():
    assert reference.PAGE.read_text() == reference.page(), "run python -m docs.reference"


def test_the_results_follow_their_data_files():
    assert report.PAGE.read_text() == report.page(), "run python -m benchmarks.report"
