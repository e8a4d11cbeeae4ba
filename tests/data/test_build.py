import networkx as nx
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest
import torch

from graphrec import InputError, build_graph
from graphrec.data import IS, RATES, RELATES, TRUSTS
from tests.helpers import graph_of, rows_of

LIKES = [("ana", 1), ("li", 2)]


def triples(graph):
    names = [graph[RELATES].relation_names[each] for each in graph[RELATES].relation]
    return {(h, name, t) for (h, t), name in zip(rows_of(graph, RELATES), names, strict=True)}


@pytest.mark.parametrize("dtype", ["int32", "uint64", "Int64", "float64", "category", "object"])
def test_integer_ids_of_any_dtype(dtype):
    graph = build_graph(pd.DataFrame({"user": [10, 9, 10], "item": [1, 2, 3]}).astype(dtype))
    assert graph["user"].raw_id.dtype == np.int64
    assert rows_of(graph) == [(9, 2), (10, 1), (10, 3)]


@pytest.mark.parametrize("dtype", ["string[pyarrow]", "category", "object"])
@pytest.mark.parametrize("unit", ["s", "us", "ns"])
def test_string_ids_and_datetimes(dtype, unit):
    times = pd.to_datetime(["1970-01-02 01:00+01:00"] * 2).as_unit(unit)
    frame = pd.DataFrame({"user": pd.Series(["7", "007"], dtype=dtype), "item": 1, "time": times})
    assert rows_of(build_graph(frame)) == [("7", 1, 86_400), ("007", 1, 86_400)]


def test_ids_match_by_text_across_tables():
    graph = graph_of([(7, "a"), (8, "a")], trust=pd.DataFrame([("7", "8"), ("007", "7")]))
    assert graph["user"].raw_id.tolist() == [7, 8, "007"]
    assert rows_of(graph, TRUSTS) == [(7, 8, 1), ("007", 7, 1)]


def test_repeats_keep_the_last_rating_and_add_their_weights():
    rows = [(1, 1, 5, 2), (1, 2, 3, 1), (1, 1, 2, 4)]
    assert rows_of(graph_of(rows, "user item rating weight")) == [(1, 1, 2, 6), (1, 2, 3, 1)]
    assert rows_of(graph_of([row[:2] for row in rows])) == [(1, 1, 2), (1, 2, 1)]


def test_the_order_of_rows_does_not_matter(tables):
    frame = tables.interactions.drop_duplicates(["user", "item"]).drop(columns="time")
    assert rows_of(build_graph(frame)) == rows_of(build_graph(frame[::-1]))


def test_trust_from_networkx():
    directed = graph_of(LIKES, trust=nx.DiGraph([("ana", "bo", {"weight": 0.5}), ("li", "li")]))
    assert rows_of(directed, TRUSTS) == [("ana", "bo", 0.5)]
    mutual = graph_of(LIKES, trust=nx.Graph([("ana", "li")]))
    assert sorted(rows_of(mutual, TRUSTS)) == [("ana", "li", 1), ("li", "ana", 1)]


def test_knowledge_is_linked_only_as_told():
    knowledge = nx.MultiDiGraph([(2, 9, {"relation": "by"}), (2, 9, {"relation": "with"})])
    linked = graph_of(
        LIKES, knowledge=knowledge, links=pd.DataFrame({"item": [1, 5], "entity": [2, 9]})
    )
    assert triples(linked) == {(2, "by", 9), (2, "with", 9)}
    assert rows_of(linked, IS) == [(1, 2), (5, 9)]
    assert rows_of(graph_of(LIKES, knowledge=knowledge, links="same_id"), IS) == [(2, 2)]
    with pytest.raises(InputError, match="knowledge needs links"):
        graph_of(LIKES, knowledge=knowledge)


def test_item_metadata_becomes_entities():
    items = pd.DataFrame({"item": [1, 2], "genre": ["Drama|War", ["War"]], "year": [1999, None]})
    graph = graph_of(LIKES, items=items)
    assert rows_of(graph, IS) == [(1, "item=1"), (2, "item=2")]
    assert triples(graph) == {
        ("item=1", "genre", "genre=Drama"),
        ("item=1", "genre", "genre=War"),
        ("item=2", "genre", "genre=War"),
        ("item=1", "year", "year=1999"),
    }
    linked = graph_of(LIKES, items=items, knowledge=pd.DataFrame([(1, "by", "x")]), links="same_id")
    assert ("1", "year", "year=1999") in {tuple(map(str, each)) for each in triples(linked)}


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"trust": pd.DataFrame([("x", "y")])}, "shares no user"),
        ({"trust": pd.DataFrame([("ana", "li", "no idea")])}, "row 0: the weight 'no idea'"),
        ({"trust": pd.DataFrame([("ANA", "li")])}, "such as 'ANA' for 'ana'"),
        ({"items": pd.DataFrame({"item": ["01", "2"], "genre": "War"})}, "such as '01' for '1'"),
        ({"items": pd.DataFrame({"id": [1, 2], "sku": [2, 1], "a": 0})}, "id and sku could each"),
        ({"trust": [("ana", "li")]}, "must be a DataFrame or a path"),
        ({"items": pd.DataFrame({"item": [9], "genre": ["War"]})}, "shares no item"),
        ({"knowledge": pd.DataFrame([("a", "r", "b")]), "links": "same_id"}, "shares no item"),
        (
            {"knowledge": pd.DataFrame([("a", "r", "b")]), "links": pd.DataFrame([(1, "z")])},
            "no entity",
        ),
    ],
)
def test_useless_side_tables_are_refused(tables, message):
    with pytest.raises(InputError, match=message):
        graph_of(LIKES, **tables)


@pytest.mark.parametrize("name", ["weight", "rating", "sign", None])
def test_distrust_is_no_tie(name):
    trust = pd.DataFrame([("ana", "li", 4), ("li", "ana", -10), ("li", "bo", 0)])
    trust = trust.set_axis(["source", "target", name], axis=1) if name else trust
    assert rows_of(graph_of(LIKES, trust=trust), TRUSTS) == [("ana", "li", 4)]


def test_an_unnamed_column_that_could_hold_distrust_is_refused():
    trust = pd.DataFrame({"source": ["ana", "li"], "target": ["li", "ana"], "vote": [1, -1]})
    with pytest.raises(InputError, match="vote .* could be the trust.weight"):
        graph_of(LIKES, trust=trust)
    assert (
        build_graph(pd.DataFrame(LIKES), trust=trust, columns={"trust.weight": None})[
            TRUSTS
        ].weight.sum()
        == 2
    )


@pytest.mark.parametrize("friends", [["li, bo", "None"], [["li", "bo"], []], ["li|bo", ""]])
def test_a_list_of_friends_is_a_tie_to_each(friends):
    graph = graph_of(LIKES, trust=pd.DataFrame({"user_id": ["ana", "li"], "friends": friends}))
    assert sorted(rows_of(graph, TRUSTS)) == [("ana", "bo", 1), ("ana", "li", 1)]


def test_a_name_with_a_comma_is_one_friend():
    graph = graph_of([("Lee, Ana", 1), ("li", 2)], trust=pd.DataFrame([("li", "Lee, Ana")]))
    assert rows_of(graph, TRUSTS) == [("li", "Lee, Ana", 1)]


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("kind", ["Pizza, Bars", "Bars, Cafes"], [["Bars", "Pizza"], ["Bars", "Cafes"]]),
        ("tags", ["a,b", "c"], [["a", "b"], ["c"]]),
        ("title", ["Birds, The", "Fly, The"], [["Birds, The"], ["Fly, The"]]),
        ("shelf", [[["Toys", "Kites"]], [["Toys"], []]], [["Kites", "Toys"], ["Toys"]]),
        ("has", [{"wifi": "free"}, None], [["wifi: free"], []]),
        ("war", [1, 0], [["1"], []]),
        ("war", [False, True], [[], ["True"]]),
        ("maker", ["N/A", "Elm"], [[], ["Elm"]]),
    ],
)
def test_what_a_cell_of_metadata_holds(name, cells, values):
    found = triples(graph_of(LIKES, items=pd.DataFrame({"item": [1, 2], name: cells})))
    assert found == {
        (f"item={item}", name, f"{name}={value}")
        for item, own in enumerate(values, 1)
        for value in own
    }


@pytest.mark.parametrize("key", ["movieId", "ref"])
def test_items_join_on_the_column_that_the_interactions_use(key):
    items = pd.DataFrame({"id": [1, 2], "genre": ["war", "noir"], key: [2, 1]})
    assert ("item=2", "genre", "genre=war") in triples(graph_of(LIKES, f"user {key}", items=items))


def test_other_frames_and_matrices():
    pairs = {"user": [0, 0, 1], "item": [5, 6, 5]}
    matrix = np.array(list(pairs.values())).T
    for source in pa.table(pairs), polars.DataFrame(pairs), matrix, torch.tensor(matrix):
        assert rows_of(build_graph(source)) == [(0, 5), (0, 6), (1, 5)]
    with pytest.raises(InputError, match="like an edge_index"):
        build_graph(matrix.T)
    with pytest.raises(InputError, match="too long to have kept its digits"):
        build_graph(np.array([[2.0**60, 1]]))


def test_a_missing_value_names_its_row():
    with pytest.raises(InputError, match="row 1: the user is missing"):
        graph_of([("ana", 1), (None, 2)])


@pytest.mark.parametrize(
    ("file", "options", "sizes"),
    [
        ("filmtrust/ratings.txt", {"trust": "filmtrust/trust.txt"}, (1642, 2071, 35_494, "rating")),
        ("ml-100k/u.data", {"items": "ml-100k/u.item"}, (943, 1682, 100_000, "time")),
        (
            "ml-100k-recbole/ml-100k.inter",
            {"knowledge": "ml-100k-recbole/ml-100k.kg.gz", "links": "ml-100k-recbole/ml-100k.link"},
            (943, 1682, 100_000, "time"),
        ),
        (
            "ml-1m/ratings-no-timestamps.dat.gz",
            {"items": "ml-1m/movies.dat"},
            (6040, 3883, 1_000_209, "rating"),
        ),
        (
            "lastfm-hetrec/user_artists.dat",
            {"trust": "lastfm-hetrec/user_friends.dat"},
            (1892, 17_632, 92_834, "weight"),
        ),
        ("deepcf/lastfm.train.rating", {}, (1741, 2665, 67_408, "weight")),
        (
            "delicious-samn/train.csv",
            {"trust": "delicious-samn/trust.csv"},
            (1520, 1201, 5873, "weight"),
        ),
        ("gowalla/train.txt.gz", {"format": "adjacency"}, (29_858, 40_981, 810_128, "edge_index")),
    ],
)
def test_real_files(real_data, file, options, sizes):
    options = {
        name: real_data / value if "/" in value else value for name, value in options.items()
    }
    graph = build_graph(
        real_data / file, encoding="latin-1" if "items" in options else None, **options
    )
    assert graph.validate(raise_on_error=True)
    assert (graph["user"].num_nodes, graph["item"].num_nodes, graph[RATES].num_edges) == sizes[:3]
    assert torch.is_tensor(graph[RATES][sizes[3]])
