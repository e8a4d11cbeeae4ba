"""An allow or deny list is understood or refused. It never lets through what it should not."""

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest
import torch

import graphrec
from graphrec import InputError
from tests.helpers import graph_of

OWN = pd.DataFrame({"user": ["u1", "u2"], "item": ["m1", "m2"]})


@pytest.fixture(scope="module")
def shop():
    """u1 and u2 have only m0, so each may get m1 to m4."""
    others = [(f"v{user}", f"m{item}") for user in range(5) for item in range(user + 1)]
    return graphrec.fit("ItemPop", graph_of([("u1", "m0"), ("u2", "m0"), *others]))


@pytest.fixture
def lists(shop, tmp_path):
    def lists(**filters):
        ((name, given),) = filters.items()
        if isinstance(given, bytes):
            (tmp_path / "list.csv").write_bytes(given)
            given = tmp_path / "list.csv"
        found = shop.recommend(["u1", "u2"], **{name: given})
        return ["".join(found.item[found.user == user]) for user in ("u1", "u2")]

    return lists


@pytest.mark.parametrize(
    "given",
    [
        OWN,
        OWN.set_index("user"),
        OWN.set_index("user")["item"],
        OWN.to_numpy(),
        pa.table(OWN),
        polars.DataFrame(OWN.to_dict("list")),
        b"item;Customer ID\nm1;u1\nm2;u2\n",
    ],
)
def test_each_users_own(lists, given):
    assert lists(allow=given) == ["m1", "m2"]
    assert lists(deny=given) == ["m2m3m4", "m1m3m4"]


@pytest.mark.parametrize(
    "given",
    [
        {"m1", "m2", "discontinued"},
        OWN.item,
        OWN.item[::-1],
        OWN[["item"]],
        polars.Series(["m1", "m2"]),
        pa.array(["m1", "m2"]),
        np.array([b"m1", b"m2"]),
        b"item,reason\nm1,recalled\nm2,sold out\n",
        b"m1\n\nm2",
    ],
)
def test_for_everyone(lists, given):
    assert lists(allow=given) == ["m1m2"] * 2
    assert lists(deny=given) == ["m3m4"] * 2


@pytest.mark.parametrize("given", [[], {}, b"item\n", b"user,item\n", OWN[:0], OWN.item[:0]])
def test_an_empty_list(lists, given):
    assert lists(allow=given) == ["", ""]
    assert lists(deny=given) == ["m1m2m3m4"] * 2


@pytest.mark.parametrize("name", ["allow", "deny"])
@pytest.mark.parametrize(
    ("given", "message"),
    [
        (OWN.rename(columns={"user": "subscriber"}), "subscriber holds users"),
        (OWN.set_index("user").rename_axis(None), "holds users"),
        (pd.Series({"u1": "m1", "u2": "m2"}), "Series whose index"),
        (OWN.item.value_counts(), "Series whose index"),
        (pd.Series({"m1": True, "m2": False}), "True or False"),
        (np.array([True, False]), "True or False"),
        ({"m1": True}, "True or False"),
        ({"m1": "recalled"}, "keys must be users"),
        ({"U1": ["m1"]}, "no user 'U1', but has 'u1'"),
        (["M1"], "no item 'M1', but has 'm1'"),
        (["m1 "], "no item 'm1 ', but has 'm1'"),
        ("m1,m2", "holds one"),
        ("missing.csv", "pathlib.Path"),
        (b"m1,recalled\nm2,sold out\n", "with no header"),
        (b"m1,u1\nm2,u2\n", "with no header"),
        (b"m1,m2\n", "with no header"),
        (b"m1,recalled\nm2\nm3\n", "holds one"),
        (b"m1 recalled\nm2 gone\n", "holds one"),
        (b"", "has no rows"),
    ],
)
def test_what_is_not_understood_is_refused(lists, name, given, message):
    with pytest.raises(InputError, match=message):
        lists(**{name: given})


def test_tensors_of_ids():
    recommender = graphrec.fit(
        "ItemPop", graph_of([(u, i) for u in range(5) for i in range(u + 1)])
    )
    for deny in torch.tensor([2]), list(torch.tensor([2])), {1: torch.tensor(2)}:
        assert recommender.recommend(torch.tensor([0, 1]), 1, deny=deny).item.tolist() == [1, 3]
