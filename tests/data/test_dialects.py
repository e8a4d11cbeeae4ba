"""Whatever the dialect and the damage, the reader gives every row or an error, never a part."""

import gzip

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from graphrec import InputError, build_graph
from tests.helpers import rows_of

START = 1_700_000_000
NOTES = ["fine", "", "so, so; a|b\tc", 'a "good" one', "two\nlines", "u0,m0,1,2,x\ny", "é::ü"]
DAMAGE = ["open quote", "lost quote", "lost cell", "extra cell", "joined", "cut line", "bad byte"]

seeded = settings(
    max_examples=400,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


@st.composite
def files(draw):
    """The rows, each line's cells as written, and a function from those to a file's bytes."""
    separator = draw(st.sampled_from([",", ";", "\t", "|", " ", "::"]))
    has_header, quotes_all, has_comma = (draw(st.booleans()) for _ in range(3))
    prefix = draw(st.sampled_from(["", "u", "ü-"]))
    rows = [
        (f"{prefix}{n}", f"m{draw(st.integers(0, 9))}", draw(st.integers(2, 10)) / 2, START + n)
        for n in range(draw(st.integers(3, 12)))
    ]

    def cell(text):
        is_marked = quotes_all or not text or any(mark in text for mark in (separator, '"', "\n"))
        return '"' + text.replace('"', '""') + '"' if is_marked else text

    lines = []
    for user, item, rating, time in rows:
        texts = [user, item, f"{rating:g}".replace(".", "," if has_comma else "."), str(time)]
        lines.append([*map(cell, texts + [draw(st.sampled_from(NOTES))] * has_header)])
    header = [[*map(cell, ["User ID", "item", "RATING", "time", "note"])]] * has_header
    title = draw(st.sampled_from([[], [["Exported ratings"], [""]]])) * has_header
    end, mark = (
        draw(st.sampled_from(["\n", "\r\n", "\r", "\n\n"])),
        draw(st.sampled_from(["", "\ufeff"])),
    )

    def written(lines):
        text = mark + end.join(map(separator.join, title + header + lines)) + end
        return text.encode(errors="surrogateescape")

    return rows, lines, written


def damaged(lines, kind, row, place):
    cells = lines[row]
    place %= len(cells)
    if kind == "open quote":
        cells[place] = '"' + cells[place]
    elif kind == "lost quote":
        cells[place] = cells[place].removesuffix('"')
    elif kind == "lost cell":
        del cells[place]
    elif kind == "extra cell":
        cells.insert(place, "7")
    elif kind == "joined" and row + 1 < len(lines):
        cells += lines.pop(row + 1)
    elif kind == "cut line":
        del cells[max(place, 1) :]
    elif kind == "bad byte":
        cells[place] += "\udce9"


def read(path, content):
    path.write_bytes(content)
    return [(str(user), *rest) for user, *rest in rows_of(build_graph(path))]


@seeded
@given(file=files())
def test_every_dialect_gives_every_row(file, tmp_path):
    rows, lines, written = file
    assert read(tmp_path / "a.txt", written(lines)) == rows


@seeded
@given(file=files(), kind=st.sampled_from(DAMAGE), row=st.integers(0, 11), place=st.integers(0, 4))
def test_damage_gives_every_row_or_an_error(file, kind, row, place, tmp_path):
    rows, lines, written = file
    damaged(lines, kind, row % len(lines), place)
    try:
        found = read(tmp_path / "a.txt", written(lines))
    except InputError as error:
        assert "a.txt" in str(error)
    else:
        assert found == rows


@settings(seeded, max_examples=50)
@given(file=files(), share=st.floats(0.01, 0.99))
def test_an_archive_cut_short_is_an_error(file, share, tmp_path):
    _, lines, written = file
    content = gzip.compress(written(lines))
    try:
        found = read(tmp_path / "a.txt.gz", content[: int(share * len(content))])
    except InputError:
        found = None
    assert found is None
