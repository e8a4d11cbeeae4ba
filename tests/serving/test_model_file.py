import json
import subprocess
import sys

import pandas as pd
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import graphrec
from graphrec import InputError
from graphrec.models import IALS
from graphrec.serving import model_file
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


def redescribe(path, **changes):
    with safe_open(path, "pt") as file:
        text = json.dumps(json.loads(file.metadata()["graphrec"]) | changes)
    tensors = {name: each.clone() for name, each in load_file(path).items() if name != "checksum"}
    tensors["checksum"] = torch.tensor([model_file._checksum(text, tensors)])
    save_file(tensors, path, {"graphrec": text})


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
        (lambda content: content.replace(b'"epochs\\":1', b'"epochs\\":2'), "damaged"),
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
    redescribe(path, format=model_file.FORMAT_VERSION + 1)
    with pytest.raises(InputError, match="upgrade graphrec"):
        graphrec.load(path)


def test_a_class_named_in_a_file_is_never_imported(path, tmp_path, monkeypatch):
    (tmp_path / "stranger.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    redescribe(path, model="stranger:Model")
    with pytest.raises(InputError, match="import stranger first"):
        graphrec.load(path)


def test_ones_own_class_loads_once_it_is_defined(parts, path):
    graphrec.fit(Custom(extra=2), parts[0], epochs=1).save(path)
    model = graphrec.load(path).model
    assert (type(model), model.extra) == (Custom, 2)


def test_a_failed_save_leaves_the_old_file_whole(recommender, path, monkeypatch):
    def fill_the_disk(tensors, scratch, metadata):
        scratch.write_bytes(b"half")
        raise OSError("No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(model_file, "save_file", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        recommender.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_loaded_model_can_replace_its_own_file(recommender, path):
    graphrec.load(path).save(path)
    pd.testing.assert_frame_equal(graphrec.load(path).recommend(), recommender.recommend())
