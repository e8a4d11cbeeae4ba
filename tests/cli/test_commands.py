import io
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import graphrec
from graphrec.cli import main


@pytest.fixture
def run(capfd):
    def command(line):
        main(line.split())
        printed = capfd.readouterr().out
        return pd.read_csv(io.StringIO(printed), keep_default_na=False) if printed else None

    return command


@pytest.fixture(autouse=True)
def files(tables, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    tables.interactions[:5000].to_csv("train.csv", index=False)
    tables.interactions[5000:].to_csv("test.csv", index=False)
    tables.trust.to_csv("trust.txt", sep=" ", header=False, index=False)


def test_the_commands_give_what_python_gives(run):
    run("train train.csv --trust trust.txt --model armf --set epochs=10 --seed 3 --out m")
    graph = graphrec.build_graph("train.csv", trust="trust.txt")
    expected = graphrec.fit("armf", graph, epochs=10, seed=3)
    for line, table in {
        "predict m test.csv": expected.predict("test.csv"),
        "recommend m --user user4 --user nobody -k 3": expected.recommend(["user4", "nobody"], 3),
        "recommend m": expected.recommend(),
    }.items():
        pd.testing.assert_frame_equal(run(line), table, check_dtype=False)
    figures = graphrec.evaluate(expected, graphrec.build_graph("test.csv"))
    assert dict(run("evaluate m test.csv").to_numpy()) == pytest.approx(figures)


def test_options_reach_the_model(run):
    run("train train.csv --model NCF --paper --set layers=8,4 --set epochs=1 --task rating --out m")
    model = graphrec.load("m").model
    assert (model.task, model.layers, model.objective) == ("rating", (8, 4), "logistic")
    run("train train.csv --model ease --min-rating 4 --valid test.csv --out m")
    Path("users.txt").write_text("user1\nuser2\n")
    run("recommend m --users users.txt -k 2 --out lists.csv")
    assert pd.read_csv("lists.csv").user.tolist() == ["user1", "user1", "user2", "user2"]
    found = run("evaluate m test.csv --metrics ndcg,recall@3 -k 5 --include-seen")
    assert found.metric.tolist() == ["ndcg@5", "recall@3"]


def test_ones_own_model(run):
    Path("my_models.py").write_text("from graphrec.models import IALS\nclass Mine(IALS): pass\n")
    run("train train.csv --model my_models:Mine --out m")
    assert len(run("recommend m --user user1 --import my_models")) == 10


def test_ids_stay_text_in_a_spreadsheet_and_read_back(run):
    items = ["=1+1", "@SUM(A1)", 'say "hi", twice', "-5", "007"]
    pd.DataFrame({"user": list("abcde"), "item": items}).to_csv("odd.csv", index=False)
    run("train odd.csv --model itempop --out m")
    run("recommend m --user nobody --out lists.csv")
    written = pd.read_csv("lists.csv", dtype=str).item
    assert set(written) == {"'=1+1", "'@SUM(A1)", *items[2:]}
    assert np.array_equal(run("predict m lists.csv").score, np.ones(5))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train missing.csv --out m", "missing.csv does not exist"),
        ("train train.csv", "--out"),
        ("train train.csv --out train.csv", "overwrite"),
        ("train train.csv --out no/m", "folder does not exist"),
        ("train train.csv --out m --model nope", "no model is named"),
        ("train train.csv --out m --model ease --set factors=3", "no setting 'factors'"),
        ("train train.csv --out m --set factors", "KEY=VALUE"),
        ("train train.csv --out m --columns rating=9", "no rating=9"),
        ("train train.csv --out m --model socialmf", "needs a trust table"),
        ("recommend train.csv", "not a graphrec model"),
        ("recommend m --out lists.xlsx", "name it .csv"),
        ("train train.csv --out m --encoding other.csv=latin-1", "does not read"),
        ("train train.csv --out m --encoding klingon", "no text encoding"),
        ("recommend m -k 0", "-k"),
        ("serve", "No such command"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(line, message, capfd):
    with pytest.raises(SystemExit) as stopped:
        main(line.split())
    printed = capfd.readouterr()
    assert (stopped.value.code, printed.out, printed.err.count("\n")) == (2, "", 1)
    assert message in printed.err
    assert not Path("m").exists()


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", "-m", "graphrec", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "recommend" in result.stdout
    assert "torch" not in result.stderr


def test_the_demo(capfd):
    main(["demo"])
    rows = [line.split() for line in capfd.readouterr().out.splitlines()]
    errors = {row[0]: float(row[1]) for row in rows if row[:1] in (["ARMF()"], ["Biases()"])}
    assert errors["ARMF()"] < 0.8 * errors["Biases()"]


def test_auto_is_the_default_and_like_repeats_it(run, tables):
    tables.interactions[["user", "item"]][:1500].to_csv("likes.csv", index=False)
    run("train likes.csv --out m --seed 4")
    run("train train.csv --like m --out newer")
    old, new = graphrec.load("m"), graphrec.load("newer")
    tried = [trial.model.partition("(")[0] for trial in old.choice.trials]
    assert tried == ["PathRanker", "IALS", "EASE", "LightGCN"]
    assert repr(new.model) == repr(old.model)
    assert new.training.seed == 4 and new.model.sizes.users > old.model.sizes.users


def test_ordered_rows_and_paths(run, tables):
    tables.interactions[["user", "item"]][:1500].to_csv("likes.csv", index=False)
    run("train likes.csv --ordered --model pathranker --out m")
    model = graphrec.load("m")
    assert model.model.hold_out == "last"
    item = model.recommend("user1").item[0]
    found = run(f"explain m --user user1 --item {item} --paths")
    assert found.path.tolist() == model.explain("user1", item).paths.path.tolist() != []


def test_the_serving_commands(run):
    run("train train.csv --trust trust.txt --model magn --set epochs=2 --out m")
    model = graphrec.load("m")
    Path("deny.txt").write_text("\n".join(best := model.recommend("user1", 3).item))
    for line, table in {
        "recommend m --user user1 --deny deny.txt": model.recommend("user1", deny=best),
        "recommend m --user user1 --allow deny.txt --recall 0.9": model.recommend("user1", 3),
        "recommend-for m --item item1 --friend user2": model.recommend_for(
            "item1", friends="user2"
        ),
        "explain m --user user1 --item item7 -k 4": model.explain("user1", "item7", 4).table,
        "similar m --item item1": model.similar_items("item1"),
        "similar m --user user1": model.similar_users("user1"),
        "export m --kind user": model.embeddings("user").rename(columns=str).reset_index(),
    }.items():
        pd.testing.assert_frame_equal(run(line), table, check_dtype=False)


def test_compare_and_tune(run):
    table = run("compare train.csv --test test.csv --models itempop,ials --out results")
    assert table.model.tolist() == ["ials", "itempop"]
    assert table.equals(pd.read_csv("results/table.csv", keep_default_na=False))
    trials = run("tune train.csv --model ials --trials 4 --out m")
    assert len(trials) == 4 and graphrec.load("m").model.factors == trials.factors[0]


@pytest.mark.parametrize("name", ["lists.parquet", "lists.tsv", "lists.csv.gz"])
def test_a_result_file_is_what_its_name_says(run, name):
    run("train train.csv --model itempop --out m")
    run(f"recommend m --out {name}")
    found = (
        pd.read_parquet(name) if "parquet" in name else pd.read_csv(name, sep=None, engine="python")
    )
    pd.testing.assert_frame_equal(found, graphrec.load("m").recommend(), check_dtype=False)


def test_reading_options_reach_their_files_and_are_reported(capfd):
    Path("likes.txt").write_text("user!item!date\nana!thé!01/02/2024\n", "utf-16")
    Path("items.csv").write_text("item,kind\nthé,drink\n", "utf-8")
    options = "--encoding likes.txt=utf-16 --separator likes.txt=! --time-format %d/%m/%Y"
    main(f"train likes.txt --items items.csv --model itempop --out m {options}".split())
    assert "time = date ('01/02/2024' as 2024-02-01)" in capfd.readouterr().err
    assert graphrec.load("m").recommend("new").item.tolist() == ["thé"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_one_line_and_status_2(run, monkeypatch, capfd):
    run("train train.csv --model itempop --out m")
    with Path("/dev/full").open("wb") as full:
        command = [sys.executable, "-m", "graphrec", "recommend", "m", "--user", "user1"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "graphrec: [Errno 28] No space left on device\n")
    monkeypatch.setattr(
        "graphrec.training.checkpoint.replacing", lambda _: nullcontext(Path("/dev/full"))
    )
    with pytest.raises(SystemExit, match="2"):
        main(["train", "train.csv", "--model", "lightgcn", "--out", "m", "--checkpoint", "saved"])
    assert "No space left" in capfd.readouterr().err.splitlines()[-1]
