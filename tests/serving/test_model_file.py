import json
import mmap
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import save_file

import graphrec
from graphrec import InputError
from graphrec.models import EASE, IALS, Blend
from graphrec.serving import model_file, tensor_file
from tests.helpers import graph_of


class Custom(IALS):
    extra: float = 0.5


@pytest.fixture(scope="module")
def recommender(parts):
    return graphrec.fit(IALS(factors=4), parts[0], epochs=1)


@pytest.fixture
def path(recommender, tmp_path):
    recommender.save(tmp_path / "model.graphrec")
    return tmp_path / "model.graphrec"


def redescribe(path, change):
    text, arrays = tensor_file.read(path)
    description = json.loads(text)
    arrays |= {name: arrays[stored] for name, stored in description["aliases"].items()}
    del arrays["checksum"]
    change(description)
    tensor_file.write(path, description, arrays)


def test_it_serves_in_a_new_process(recommender, path):
    code = "import sys, graphrec; print(*graphrec.load(sys.argv[1]).recommend('user5').item)"
    printed = subprocess.check_output([sys.executable, "-c", code, path], text=True)
    assert printed.split() == recommender.recommend("user5").item.tolist()


@pytest.mark.parametrize(
    "ids", [[7, 2**62, -1], ["7", "007", "NA"], ["é\n", "a,b", "\U0001f600"], [7, "x", 1.5]]
)
def test_ids_come_back_as_they_went_in(ids, tmp_path):
    graph = graph_of(list(zip(ids, ids, strict=True)))
    graphrec.fit("itempop", graph).save(tmp_path / "model")
    lists = graphrec.load(tmp_path / "model").recommend(exclude_seen=False)
    assert set(lists.user) == set(lists.item) == set(ids)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[: len(content) // 2], "cut short"),
        (lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:], "damaged"),
        (lambda content: content.replace(b'"epochs\\": 1', b'"epochs\\": 2'), "damaged"),
        (lambda content: b"", "not a graphrec model"),
        (lambda content: b"user,item\n1,2\n", "not a graphrec model"),
    ],
)
def test_a_damaged_file_is_refused(path, damage, message):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        graphrec.load(path)


def test_foreign_files_are_refused(path):
    for write in torch.save, save_file:
        write({"weight": torch.ones(3)}, path)
        with pytest.raises(InputError, match="not a graphrec model"):
            graphrec.load(path)


def test_a_newer_file_asks_for_an_upgrade(path):
    redescribe(path, lambda each: each.update(format=model_file.FORMAT_VERSION + 1))
    with pytest.raises(InputError, match="upgrade graphrec"):
        graphrec.load(path)


def test_a_class_named_in_a_file_is_never_imported(path, tmp_path, monkeypatch):
    (tmp_path / "stranger.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    redescribe(path, lambda each: each["scorer"]["model"].update(name="stranger:Model"))
    loaded = graphrec.load(path)
    assert len(loaded.recommend("user1")) == 10  # vectors serve without their class
    with pytest.raises(InputError, match="import stranger first"):
        _ = loaded.model


def test_ones_own_class_loads_once_it_is_defined(parts, path):
    graphrec.fit(Custom(extra=2), parts[0], epochs=1).save(path)
    model = graphrec.load(path).model
    assert (type(model), model.extra) == (Custom, 2)


def test_a_failed_save_leaves_the_old_file_whole(recommender, path, monkeypatch):
    def fill_the_disk(tensors, scratch, metadata):
        scratch.write_bytes(b"half")
        raise OSError("No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(tensor_file, "save_file", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        recommender.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_loaded_model_can_replace_its_own_file(recommender, path):
    graphrec.load(path).save(path)
    pd.testing.assert_frame_equal(graphrec.load(path).recommend(), recommender.recommend())


def test_a_file_is_mapped_and_not_copied(path):
    array = graphrec.load(path).scorer.state["item"]
    while isinstance(array, np.ndarray):
        array = array.base
    assert isinstance(array, mmap.mmap)


@pytest.mark.parametrize("new", [["zoe", "a\nb"], [7]])
def test_ids_can_be_appended_and_no_index_moves(recommender, path, new):
    catalogue = recommender.catalogue
    users, items = (
        each.extended(np.array(new, object)) for each in (catalogue.users, catalogue.items)
    )
    assert users.packed().tobytes().startswith(catalogue.users.packed().tobytes())
    replace(recommender, catalogue=replace(catalogue, users=users, items=items)).save(path)
    loaded = graphrec.load(path)
    assert loaded.catalogue.users.find(np.array(new, object)).min() == len(catalogue.users)
    pd.testing.assert_frame_equal(loaded.recommend(), recommender.recommend())
    assert loaded.recommend(new).fallback.all()


def test_serving_imports_torch_only_to_run_a_network(parts, tmp_path):
    few_users = graph_of([(f"user{n % 7}", f"item{n % 31}") for n in range(90)])
    models = ["IALS", "EASE", "LightGCN", "ARMF", "DriftLSTM", "CFKG", "PathRanker", "MAGN", "NCF"]
    for name in models:
        graphrec.fit(name, parts[0], epochs=1).save(tmp_path / name)
    graphrec.fit("EASE", few_users).save(tmp_path / "by users")
    graphrec.fit(Blend(members=(IALS(), EASE()), weights=(1, 1)), parts[0]).save(tmp_path / "blend")
    code = """
import sys, graphrec
from graphrec.cli import main
def heavy():
    return {"torch", "torch_geometric"} & set(sys.modules)
main(["recommend", "IALS", "--user", "user1", "--out", "list.csv"])
assert "numba" not in sys.modules
for name in sys.argv[1:]:
    model = graphrec.load(name)
    model.recommend(), model.predict([("user1", "item1")]), model.similar_items("item1")
    model.recommend("user1", deny=["item2"]), model.save("copy")
    if name not in ("MAGN", "DriftLSTM"):
        model.recommend_for(["item1"], friends=["user2"]), model.explain("user1", "item1")
    assert not heavy(), name
graphrec.load("PathRanker").recommend("user1", at="2024-06-01")
network = graphrec.load("NCF")
assert not heavy() and len(network.recommend("user1")) == 10 and heavy()
"""
    released = Path(__file__).with_name("format-1") / "LightGCN.graphrec"
    subprocess.run(
        [sys.executable, "-c", code, released, "by users", "blend", *models[:-1]],
        cwd=tmp_path,
        check=True,
    )
