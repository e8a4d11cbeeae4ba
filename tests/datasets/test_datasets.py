import hashlib
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from graphrec import InputError
from graphrec.data import RATES, TRUSTS
from graphrec.datasets import CiaoDVD, FilmTrust, generate
from tests.helpers import rows_of


@pytest.fixture
def published(tmp_path, monkeypatch):
    """A small FilmTrust on a loopback server."""
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr("inner/ratings.txt", "1 2 3.5\n")
        archive.writestr("../trust.txt", "1 5 1\n")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(FilmTrust, "url", f"http://127.0.0.1:{server.server_port}/set.zip")
    yield tmp_path / "set.zip"
    server.shutdown()
    server.server_close()


def test_a_set_is_downloaded_once(published, tmp_path, monkeypatch):
    monkeypatch.setattr(FilmTrust, "md5", hashlib.md5(published.read_bytes()).hexdigest())
    assert rows_of(FilmTrust(tmp_path / "data")[0]) == [(1, 2, 3.5)]
    published.unlink()
    assert rows_of(FilmTrust(tmp_path / "data")[0], TRUSTS) == [(1, 5, 1)]
    with pytest.raises(InputError, match="cannot download"):
        FilmTrust(tmp_path / "elsewhere")


def test_a_wrong_checksum_leaves_nothing(published, tmp_path):
    with pytest.raises(InputError, match="checksum"):
        FilmTrust(tmp_path / "data")
    assert not (tmp_path / "data").exists()


def test_ciaodvd(real_data):
    if not (real_data / CiaoDVD.folder).exists():
        pytest.skip("no copy of CiaoDVD")
    graph = CiaoDVD(real_data)[0]
    assert (graph[RATES].num_edges, graph[TRUSTS].num_edges) == (72_665, 40_133)
    assert graph[RATES].rating.unique().tolist() == [1, 2, 3, 4, 5]


def test_the_generator_plants_friends_genres_and_drift():
    def favourites(tables, rows):
        genres = tables.knowledge.query("relation == 'genre'").set_index("head")["tail"]
        genre = rows.item.map(tables.links.set_index("item").entity).map(genres)
        return genre.groupby(rows.user).agg(lambda each: each.value_counts().idxmax())

    def changed(drift):
        tables = generate(users=200, drift=drift)
        early, late = (
            favourites(tables, tables.interactions[at]) for at in (slice(8000), slice(-8000, None))
        )
        return (early != late.reindex(early.index)).mean()

    tables = generate(users=200, drift=0)
    taste = favourites(tables, tables.interactions)
    assert (tables.trust.truster.map(taste) == tables.trust.trustee.map(taste)).mean() > 0.8
    assert changed(0) < 0.1 and changed(1) > 0.7
    assert generate(seed=3).interactions.equals(generate(seed=3).interactions)
