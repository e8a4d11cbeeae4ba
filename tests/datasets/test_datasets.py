import hashlib
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from scipy.io import savemat

from graphrec import InputError, datasets
from graphrec.data import RATES, RELATES, TRUSTS, edges
from graphrec.datasets import Delicious, FilmTrust, LastFMCGAT, generate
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
    (download,) = FilmTrust.downloads
    local = download._replace(url=f"http://127.0.0.1:{server.server_port}/set.zip")
    monkeypatch.setattr(FilmTrust, "downloads", (local,))
    yield tmp_path / "set.zip"
    server.shutdown()
    server.server_close()


def test_a_set_is_downloaded_once(published, tmp_path, monkeypatch):
    md5 = hashlib.md5(published.read_bytes()).hexdigest()
    monkeypatch.setattr(FilmTrust, "downloads", (FilmTrust.downloads[0]._replace(md5=md5),))
    assert rows_of(FilmTrust(tmp_path / "data")[0]) == [(1, 2, 3.5)]
    published.unlink()
    assert rows_of(FilmTrust(tmp_path / "data")[0], TRUSTS) == [(1, 5, 1)]
    with pytest.raises(InputError, match="cannot download"):
        FilmTrust(tmp_path / "elsewhere")


def test_a_wrong_checksum_leaves_nothing(published, tmp_path):
    with pytest.raises(InputError, match="checksum"):
        FilmTrust(tmp_path / "data")
    assert not (tmp_path / "data").exists()


def test_a_published_split_is_downloaded_file_by_file(published, tmp_path, monkeypatch):
    address = FilmTrust.downloads[0].url.removesuffix("set.zip")
    names = [each.url.rpartition("/")[2] for each in Delicious.downloads]
    for number, name in enumerate(names):
        (tmp_path / name).write_text(f"uid,sid\n0,{number + 1}\n")
    local = [Delicious.downloads[0]._replace(url=address + name) for name in names]
    monkeypatch.setattr(Delicious, "downloads", local)
    assert [rows_of(part) for part in Delicious(tmp_path / "data")] == [[(0, n)] for n in (2, 3, 4)]


def test_ciao_takes_its_trust_from_the_second_archive(published, tmp_path, monkeypatch):
    address = FilmTrust.downloads[0].url.removesuffix("set.zip")
    contents = {"rating_with_timestamp": [[1, 2, 1, 4, 0, 10**9]], "trustnetwork": [[1, 5]]}
    local = []
    for download, (name, rows) in zip(datasets.Ciao.downloads, contents.items(), strict=True):
        savemat(tmp_path / "table.mat", {name: rows})
        with zipfile.ZipFile(tmp_path / f"{name}.zip", "w") as archive:
            archive.write(tmp_path / "table.mat", f"ciao/{name}.mat")
        local.append(download._replace(url=f"{address}{name}.zip"))
    monkeypatch.setattr(datasets.Ciao, "downloads", local)
    assert rows_of(datasets.Ciao(tmp_path / "data")[0], TRUSTS) == [(1, 5, 1)]


def test_a_set_with_no_download_says_where_it_comes_from(tmp_path):
    with pytest.raises(InputError, match="(?s)is missing.*stephenliu0423"):
        LastFMCGAT(tmp_path)


@pytest.mark.parametrize(
    ("name", "rows", "attributes", "side_edges"),
    [
        ("FilmTrust", [35_494], "rating", 1853),
        ("CiaoDVD", [72_665], "rating time", 40_133),
        ("Ciao", [284_086], "rating time", 111_781),
        ("CiaoEATNN", [118_396, 14_800, 14_799], "", 111_597),
        ("Epinions", [761_795], "rating", 355_503),
        ("Delicious", [5873, 1679, 838], "", 10_400),
        ("MovieLens100K", [100_000], "rating time", 0),
        ("MovieLens100KKG", [80_000, 20_000], "rating time", 91_631),
        ("MovieLens1MKG", [1_000_209], "rating", 20_782),
        ("LastFM", [92_834], "weight", 25_434),
        ("LastFMCGAT", [12_705, 4232, 4230], "", 15_518),
        ("BookCrossing", [139_746], "rating", 151_500),
        ("Gowalla", [810_128, 217_242], "", 0),
        ("Yelp2018", [1_237_259, 324_147], "", 0),
        ("DBbook", [50_745, 15_216], "", 134_223),
        ("DoubanBook", [478_730, 119_690], "", 169_150 - 8),
        ("YelpGBSR", [367_645, 83_239], "", 727_384),
        ("MovieLens1MSequences", [999_611 - 2 * 6040, 6040, 6040], "position", 0),
        ("AmazonBeauty", [198_502 - 2 * 22_363, 22_363, 22_363], "time position", 45_032),
        ("CiteULike", [107_829, 27_031], "", 490_708),
        ("Tmall", [92_180, 15_449], "", 0),
        ("AmazonMusic", [44_311, 1776], "", 0),
        ("AmazonToys", [81_505, 3137], "", 0),
        ("LastFMDeepCF", [67_408, 1741], "", 0),
    ],
)
def test_the_real_sets(name, rows, attributes, side_edges, real_data, monkeypatch):
    cls = getattr(datasets, name)
    if not list(real_data.glob(cls.parts[0])):
        pytest.skip(f"no copy of {name}")
    monkeypatch.setattr(cls, "downloads", ())
    graphs = list(cls(real_data))
    assert [graph[RATES].num_edges for graph in graphs] == rows
    assert set(graphs[0][RATES].keys()) == {"edge_index", *attributes.split()}
    assert sum(edges(graphs[0], kind).shape[1] for kind in (TRUSTS, RELATES)) == side_edges


def test_a_sequence_is_split_by_its_order_and_not_by_its_ids(tmp_path):
    (tmp_path / "ml-1m-seq").mkdir()
    (tmp_path / "ml-1m-seq/sequences.txt").write_text("1 9 2 7 3\n2 3 9 2\n")
    parts = [sorted(rows_of(part)) for part in datasets.MovieLens1MSequences(tmp_path)]
    assert parts == [[(1, 2), (1, 9), (2, 3)], [(1, 7), (2, 9)], [(1, 3), (2, 2)]]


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
