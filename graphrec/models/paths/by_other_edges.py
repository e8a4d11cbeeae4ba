"""The paths through an edge type of users, or between items."""

import numpy as np
from scipy.sparse import csr_array

from graphrec import data
from graphrec.data import EdgeType
from graphrec.models.paths.builder import HUB, Builder, quoted
from graphrec.models.paths.matrices import degrees, flipped, matrix_of, scaled, thinned, times
from graphrec.ops.csr import Csr
from graphrec.ops.pruned import pruned_product, strongest
from graphrec.serving.paths.plan import DISLIKES, FRIENDS, LIKES

# What serving calls a user's own edges of a type, and the kind of evidence that they are.
_KNOWN = {data.TRUSTS: (FRIENDS, "trust"), data.DISLIKES: (DISLIKES, "ratings")}


def add(paths: Builder, edge_type: EdgeType) -> None:
    sort, kind = _KNOWN.get(edge_type, (" ".join(edge_type), edge_type[1]))
    if edge_type[::2] == ("item", "item"):
        _between_items(paths, edge_type, kind)
    if "user" not in edge_type[::2]:
        return
    backwards = edge_type[0] != "user"
    matrix, phrase = _directed(paths, edge_type, backwards)
    nodes = edge_type[0 if backwards else 2]
    paths.own[sort] = Csr(matrix.indptr.astype(np.int64), matrix.indices)
    table = paths.table(sort, thinned(scaled(matrix, 0.5, 0.2), paths.neighbours), phrase, nodes)
    own = paths.start(sort, nodes, kind if nodes == "item" and sort != DISLIKES else "")
    if nodes == "user":
        _between_users(paths, own, table, kind)
        return
    holders = thinned(scaled(flipped(matrix), 0.6, 0.5), HUB)
    onward = pruned_product(holders, paths.onward, paths.neighbours)
    phrase = f"those with {quoted(edge_type[1])} {{}} liked {{}}"
    paths.send(own, paths.table(f"{sort}, then likes", onward, phrase), kind)
    if nodes == "item":
        paths.send(paths.nearest_users(), table, kind)
        paths.item_feature(np.log1p(degrees(matrix)[1]), kind)
        return
    for other in sorted(paths.graph.edge_types):  # such as from the tags that they follow to items
        if {other[0], other[2]} == {nodes, "item"}:
            paths.send(own, _to_items(paths, other, backwards=other[0] == "item"), kind)


def _between_users(paths: Builder, own: str, table: str, kind: str) -> None:
    paths.send(paths.best(paths.send(own, "liked", kind)), "alike", kind)
    with_same_items = paths.meet(own, paths.send(paths.start(LIKES), "fans"))
    paths.send(paths.best(with_same_items), "liked", kind)
    for source in own, paths.nearest_users():
        paths.send(paths.best(paths.send(source, table), paths.neighbours), "liked", kind)


def _between_items(paths: Builder, edge_type: EdgeType, kind: str) -> None:
    for backwards in True, False:
        table = _to_items(paths, edge_type, backwards)
        first = paths.send(paths.start(LIKES), table, kind)
        for half_life in paths.half_lives[1:2]:
            paths.send(paths.start(LIKES, half_life=half_life), table, kind)
    paths.send(paths.best(first), "alike", kind)


def _to_items(paths: Builder, edge_type: EdgeType, backwards: bool) -> str:
    name = " ".join(edge_type) + ", backwards" * backwards
    if name in paths.tables:
        return name
    matrix, phrase = _directed(paths, edge_type, backwards)
    matrix = times(scaled(matrix, 0.5, 0), None, paths.degree**0.05)  # the popular win a tie
    return paths.table(name, strongest(matrix, paths.neighbours), phrase)


def _directed(paths: Builder, edge_type: EdgeType, backwards: bool) -> tuple[csr_array, str]:
    matrix, verb = matrix_of(paths.graph, edge_type, weighted=True), quoted(edge_type[1])
    return (flipped(matrix), f"{{1}} {verb} {{0}}") if backwards else (matrix, f"{{}} {verb} {{}}")
