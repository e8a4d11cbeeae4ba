import bz2
import gzip
import io
import lzma
import zipfile

import pandas as pd
import pyarrow as pa
import pytest

from graphrec import InputError, TextFile, build_graph
from graphrec.data import RATES
from graphrec.data.checksum import checksum
from tests.helpers import rows_of

CLEAN = "user,item,rating\n1,10,4.5\n2,10,3\n2,11,1\n"
ROWS = [(1, 10, 4.5), (2, 10, 3), (2, 11, 1)]
BODY = CLEAN.partition("\n")[2]
DAY = 1_706_745_600  # 1 February 2024


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.txt", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return rows_of(build_graph(tmp_path / name, **options))

    return read


@pytest.mark.parametrize("separator", [",", "\t", ";", " ", "::", "|", ", ", "   "])
@pytest.mark.parametrize("text", [CLEAN, BODY], ids=["header", "no header"])
def test_separators(read, text, separator):
    assert read(text.replace(",", separator)) == ROWS


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN + CLEAN,
        "# " + CLEAN.replace(",", " "),
        "\n\n" + CLEAN.replace("\n", "\n \n,,\n"),
        CLEAN.replace("\n", ",\n"),
        "My ratings, exported today\n\n" + CLEAN,
        "Ratings,,\nFrom:,2024,\n,,\n" + CLEAN,
        "Ratings\n" + BODY,
        "Ratings,,\nExported 2024,,\n,,\n" + BODY,
        "1.0,10.0,4.5\n2.0,10.0,3.0\n2.0,11.0,1.0\n",
        "# made by a script\n" + BODY.replace(",", " "),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        BODY.replace(",", " ").replace(".", ","),
        "User ID,MovieId,STARS\n" + BODY,
        "user_id:token,item_id:token,rating:float\n" + BODY,
        '"user","item","rating"\n"1","10","4.5"\n"2","10","3"\n"2","11","1"\n',
        ',rating,item,user,note\n0,4.5,10,1,"good,\nvery"\n1,3,10,2,\n2,1,11,2,x\n',
        '{"user":1,"item":10,"rating":4.5}\n{"user":2,"item":10,"rating":3}\n\n'
        '{"user":2,"item":11,"rating":1}\n',
    ],
)
def test_files_as_people_save_them(read, text):
    assert read(text) == ROWS


def test_gzip_and_parquet(read):
    assert read(gzip.compress(CLEAN.encode()), "table.csv.gz") == ROWS
    assert (
        read(pd.DataFrame(ROWS, columns=["user", "item", "rating"]).to_parquet(), "t.parquet")
        == ROWS
    )


def test_ids_keep_their_text(read):
    assert read("li,book\nbo,pen\n") == [("bo", "pen"), ("li", "book")]
    assert {user for user, _ in read("NA,a\n007,a\n7,a\n7.0,a\nnull,a\n")} == {
        "NA",
        "007",
        "7",
        "7.0",
        "null",
    }
    assert read("ana lee,Alien\nli wu,Up\n") == [("li wu", "Up"), ("ana lee", "Alien")]
    assert read("a::b,Alien\nc,Up\nd,Up\n")[-1] == ("a::b", "Alien")


@pytest.mark.parametrize(
    "times",
    [
        ("2024-02-01", "2024-02-13"),
        ("2024-02-01T01:00:00+01:00", "2024-02-13 00:00"),
        ("01/02/2024", "13/02/2024"),
        ("2/1/2024", "2/13/2024"),
        ("01.02.24", "13.02.24"),
        ("2024/02/01", "2024/02/13"),
        ("1 Feb 2024", "February 13 2024"),
        ("20240201", "20240213"),
        (DAY, DAY + 12 * 86_400),
        (1000 * DAY, 1000 * (DAY + 12 * 86_400)),
    ],
)
@pytest.mark.parametrize("header", ["user,item,date\n", ""])
def test_spellings_of_time(read, header, times):
    assert read(header + "1,1,{}\n1,2,{}\n".format(*times)) == [
        (1, 1, DAY),
        (1, 2, DAY + 12 * 86_400),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no rows"),
        ("user,item\n", "header but no rows"),
        ("1\n2\n", "1 column"),
        (CLEAN + "\n3,12\n", "line 6: 2 fields where other rows have 3"),
        ("3,12\n" + BODY, "line 1: 2 fields"),
        (CLEAN + "3,,2\n", "line 5: the item is missing"),
        (CLEAN + "3,12,\n", "line 5: the rating is missing"),
        (CLEAN + "3,12,good\n", "line 5: the rating 'good' is not a finite number"),
        (CLEAN + "3,12,inf\n", "line 5: the rating 'inf'"),
        ("ana,\nli,Up\nbo,Up\n", "line 1: the item is missing"),
        ("user,item,plays\n1,1,-2\n", "line 2: the weight '-2' is negative"),
        ("user;item;plays\n1;1;1,234\n", "decimal comma or a thousands one"),
        ("user,item,date\n1,1,01/02/2024\n", "line 2: .* day or its month first"),
        ("user,item,date\n1,1,13/02/2024\n1,2,02/13/2024\n", "not a date spelled like the others"),
        ("user,item,date\n1,1,2024-01-01\n1,2,soon\n", "line 3: the time 'soon'"),
        ("1,1,1,1,5,2000-07-12\n", "6 unnamed columns.*--columns"),
        ("alpha,beta,rating\n1,1,1\n", "no column is known as the user"),
        ("user,item,score,stars\n1,1,1,1\n", "score and stars could each be the rating"),
        ("1,caf\xe9\n".encode("latin-1"), "line 1: not UTF-8"),
        ("1,2\n".encode("utf-16-le"), "not UTF-8"),
        (CLEAN + '3,"12,4\n4,13,5\n', "line 5: a quote opens a cell and does not close"),
        ('user,item,note\n1,1,"good\n2,2,ok\n3,3,"bad\n', "line 2: a quote opens"),
        ('user,item\n1,"a\n2,b"\n', "line 2: the item .* runs over lines"),
        ('user;item\n1;"Say \\"When\\""\n', "line 2: .* backslash"),
        ("kunde,artikel\nK1,A1\nK2,A1\n", "could be a header or the first row"),
        ("item,user\n1\t2\n3\t4\n", "the header has 2 fields and the rows 1"),
        ("u1\nu2,m2\nu3,m3\n", "line 1: 1 fields"),
        ("0 5 6 7\n1 5\n2 6 7 8\n", "format='adjacency'"),
        ("u1\tCafe\t$4\nu2\tShop\t$10\n", r"unclear \(2: '\$4'\)"),
        ("user,item,note\n1,1,1\n1,2,5\n", "note .* could be the rating"),
        ("user,item,a,b\n1,1,2024-01-01,2024-02-02\n", "a and b could each be the time"),
        ("user;item;plays\n1;1;1.234\n1;2;7\n", "or such a point"),
        ("user,item\n1,9.78019E+12\n", "has lost digits"),
        ("{'user': 1, 'item': 2}\n", "line 1: not valid JSON"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_columns_by_name_or_position(read):
    assert read("7,1,1,1,5,2024-02-01\n", columns={"rating": 4, "time": 5}) == [(7, 1, 5, DAY)]
    assert read("who,what,n\n1,2,3\n", columns={"user": "What", "item": 0, "weight": "n"}) == [
        (2, 1, 3)
    ]
    assert read(CLEAN, columns={"rating": None}) == [row[:2] for row in ROWS]
    for columns in {"rating": 9}, {"rating": "absent"}, {"stars": 2}, {"user": 0, "item": 0}:
        with pytest.raises(InputError):
            read(CLEAN, columns=columns)


@pytest.mark.parametrize("text", ["user,item,count\n1,1,3\n", "1,1,3\n1,2,13883\n"])
def test_a_count_is_never_a_rating(tmp_path, text):
    (tmp_path / "plays.csv").write_text(text)
    assert set(build_graph(tmp_path / "plays.csv")[RATES].keys()) == {"edge_index", "weight"}


def test_adjacency_lists(read):
    assert read("1 10 11\r\n\r\n3\r\n2\t10 \r\n", format="adjacency") == [(1, 10), (1, 11), (2, 10)]


def test_a_spreadsheets_day_numbers_are_dates(tmp_path):
    (tmp_path / "days.csv").write_text("user,item,Date\na,x,45306\na,y,45306.5\n")
    times = [row[-1] for row in rows_of(build_graph(tmp_path / "days.csv"))]
    assert times == [1_705_276_800, 1_705_320_000]


def test_a_title_above_the_items_header(tmp_path):
    (tmp_path / "likes.csv").write_text("user,item\na,Up\n")
    (tmp_path / "items.csv").write_text("Films,\n,\nitem,genre\nUp,Family\n")
    graph = build_graph(tmp_path / "likes.csv", items=tmp_path / "items.csv")
    assert sorted(graph["entity"].raw_id) == ["genre=Family", "item=Up"]


def workbook(**sheets):
    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="openpyxl") as writer:
        for name, rows in sheets.items():
            sheet = writer.book.create_sheet(name)
            for row in rows:
                sheet.append(row)
    return content.getvalue()


def test_workbooks(read):
    day = pd.Timestamp(DAY, unit="s")
    rows = [["Ratings, 2024"], [], ["User", "Item", "Rating", "Date"], ["007", 10, 4.5, day], []]
    content = workbook(ratings=[*rows, ["NA", 11, 3, day]], spare=[])
    assert read(content, "ratings.XLSX") == [("007", 10, 4.5, DAY), ("NA", 11, 3, DAY)]
    assert read(workbook(only=ROWS), "plain.xlsx") == ROWS
    for content, message in {
        workbook(one=ROWS, two=ROWS): "has the sheets one, two",
        workbook(one=[*rows, ["a", 11, "good", day]]): "line 6: the rating 'good'",
        workbook(one=[]): "has no rows",
        CLEAN.encode(): "cannot read",
    }.items():
        with pytest.raises(InputError, match=message):
            read(content, "bad.xlsx")


@pytest.mark.parametrize("form", ["csv", "csv.gz", "xlsx", "parquet", "jsonl"])
def test_every_table_in_every_form(form, tables, tmp_path):
    def saved(name, table):
        path = tmp_path / f"{name}.{form}"
        if form == "jsonl":
            table.to_json(path, orient="records", lines=True, date_format="iso")
        elif form.startswith("csv"):
            table.rename(columns=str.upper).to_csv(path, sep=";", decimal=",", index=False)
        else:
            (table.to_excel if form == "xlsx" else table.to_parquet)(path, index=False)
        return path

    given = vars(tables) | {"interactions": tables.interactions[:300]}
    given["items"] = tables.links.rename(columns={"entity": "SERIES"})
    paths = {name: saved(name, table) for name, table in given.items()}
    assert checksum(build_graph(**paths)) == checksum(build_graph(**given))


def test_a_long_file_keeps_its_rows_and_line_numbers(read):
    text = "user,item,rating\n" + "".join(
        f"{' ' * (n % 2)}ü{n % 97},{n % 89},{n % 5}\n" for n in range(140_000)
    )
    assert len(read(text)) == 97 * 89
    with pytest.raises(InputError, match="line 140002: not UTF-8"):
        read(text.encode() + b"caf\xe9,1,1\n")


def test_archives_and_feather(read):
    def zipped(*names):
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            for name in names:
                archive.writestr(name, CLEAN)
        return content.getvalue()

    pd.DataFrame(ROWS, columns=["user", "item", "rating"]).to_feather(feather := io.BytesIO())
    files = {
        "t.csv.xz": lzma.compress(CLEAN.encode()),
        "t.csv.bz2": bz2.compress(CLEAN.encode()),
        "t.csv.zst": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
        "t.zip": zipped("in/t.csv", "__MACOSX/in/._t.csv"),
        "t.feather": feather.getvalue(),
    }
    for name, content in files.items():
        assert read(content, name) == ROWS
        with pytest.raises(InputError, match="cannot read"):
            read(content[:-9], name)
    with pytest.raises(InputError, match="holds 2 files"):
        read(zipped("a.csv", "b.csv"), "t.zip")


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "cp1252"])
def test_an_encoding_is_stated_for_all_files_or_for_one(read, encoding, tmp_path):
    content = "user,item\nana,café\n".encode(encoding)
    with pytest.raises(InputError, match="encoding="):
        read(content)
    assert read(content, encoding=encoding) == [("ana", "café")]
    (tmp_path / "items.csv").write_text("item,kind\ncafé,drink\n", "utf-8")
    graph = build_graph(TextFile(tmp_path / "table.txt", encoding), items=tmp_path / "items.csv")
    assert graph["item"].raw_id.tolist() == ["café"]


def test_quotes(read):
    long = "so, " * 300_000
    assert len(read(f'user,item,review\nu1,m1,"a\nu9,m9,""b"""\nu2,m2,"{long}"\n')) == 2
    assert read('user\titem\na\t"Weird Al" Live\nb\t12" single\n') == [
        ("a", '"Weird Al" Live'),
        ("b", '12" single'),
    ]
    assert read('user, item\na, "Up, again" \n') == [("a", "Up, again")]
    assert read('"1"::"a::b"\n"2"::"c"\n') == [(1, "a::b"), (2, "c")]


def test_a_header_or_an_option_settles_the_separator(read):
    rows = "u1,shop::a\nu2,shop::b\n"
    expected = [("u1", "shop::a"), ("u2", "shop::b")]
    assert read("user,item\n" + rows) == read(rows, separator=",") == expected
    with pytest.raises(
        InputError, match="could be cut at '::' into .* or at ',' into .*separator="
    ):
        read(rows)


@pytest.mark.parametrize(
    ("text", "columns", "rows"),
    [
        ("product_name,customer_name\ntea,ant\n", None, [("ant", "tea")]),
        ("kunde,artikel\nK1,A1\nK2,A1\n", {"user": "kunde"}, [("K1", "A1"), ("K2", "A1")]),
        ("day,customer,article,price\n2024-02-01,c,a,0.05\n", None, [("c", "a", DAY)]),
        ("user,item,released\n1,1,2001-01-01\n2,1,2001-01-01\n", None, [(1, 1), (2, 1)]),
        ("user,item,liked\n1,1,yes\n1,2,No\n", None, [(1, 1, 1), (1, 2, 0)]),
        ("u1,5f301200-0001,m1,3\n", {"item": 2, "weight": 3}, [("u1", "m1", 3)]),
        ("user;item;plays\n1;1;1\xa0200\n1;2;\uff17\n", None, [(1, 1, 1200), (1, 2, 7)]),
        ("1,2,,4\n", {"rating": 3}, [(1, 2, 4)]),
        ("1 2 4 2024-02-01 00:01:00\n", None, [(1, 2, 4, DAY + 60)]),
    ],
)
def test_roles(read, text, columns, rows):
    assert read(text, columns=columns) == rows


def test_one_line_says_what_was_read_as_what(read, caplog):
    caplog.set_level("INFO")
    read("note,userId,movie,stars,timestamp\nfine,7,Up,4,1706745600000\n")
    assert caplog.messages[0].partition(": ")[2] == (
        "1 row(s); user = userId ('7'), item = movie ('Up'), rating = stars ('4'), "
        "time = timestamp ('1706745600000' as 2024-02-01); not using: note"
    )


def test_a_quoted_comma_beside_decimal_commas(read):
    text = 'user item rating\n1 "Good, the Bad" 4,5\n2 Heat 3,5\n2 Alien 1,0\n'
    assert set(read(text)) == {(1, "Good, the Bad", 4.5), (2, "Heat", 3.5), (2, "Alien", 1)}
