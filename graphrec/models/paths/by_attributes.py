"""The paths through what items have in common: nodes of other types within two edges of them."""

from copy import copy

import numpy as np
from scipy.sparse import csr_array, hstack
from torch_geometric.data import HeteroData

from graphrec.data import EdgeType
from graphrec.models.paths.builder import HUB, Builder, quoted
from graphrec.models.paths.matrices import degrees, flipped, matrix_of, thinned, times
from graphrec.ops.pruned import pruned_product, strongest
from graphrec.serving.paths.plan import LIKES
from graphrec.serving.paths.popularity import untied

_MOST_ATTRIBUTES = 100  # of an item: its rarest
_MOST_RELATIONS = 4
_KIND = "knowledge"


def add(paths: Builder) -> None:
    whole, by_relation = _attributes(paths.graph, paths.plan.sides)
    if whole is None:
        return
    popular = paths.degree**0.05 * untied(len(paths.degree))  # which win a tie
    holders = strongest(times(flipped(whole), None, popular), HUB)
    related = pruned_product(whole, holders, paths.neighbours, diagonal=False)
    paths.table("related", related, "{} is related to {}")
    paths.item_feature(np.log(related.sum(0) + 0.01), _KIND)
    liked = paths.start(LIKES)
    paths.send(paths.best(paths.send(liked, "related", _KIND)), "alike", _KIND)
    paths.send(paths.best(paths.send(liked, "alike")), "related", _KIND)
    faded = [paths.start(LIKES, half_life=each) for each in paths.half_lives]
    for source in faded:
        paths.send(source, "related", _KIND)
    for name, matrix in {"attributes": whole, **by_relation}.items():
        said = "" if matrix is whole else f" by {quoted(name.removeprefix('relation '))}"
        paths.table(name, matrix, "{} is linked to {}" + said, nodes="")
        for source in liked, *faded[: 2 * (matrix is whole)]:
            paths.gather(paths.send(source, name), name, _KIND)


def _attributes(
    graph: HeteroData, sides: list[str]
) -> tuple[csr_array | None, dict[str, csr_array]]:
    """Unit TF-IDF rows for the items: over all relations, and over the most shared one by one."""
    found: dict[str, dict[str, csr_array]] = {}  # by relation, then by the type reached
    direct = _leaving(graph, "item", sides)
    for name, middle, first in direct:
        found.setdefault(name, {})[middle] = first
        for relation, nodes, second in _leaving(graph, middle, sides):
            reached = pruned_product(first, thinned(second, HUB), _MOST_ATTRIBUTES)
            own = found.setdefault(relation, {})
            own[nodes] = own[nodes] + reached if nodes in own else reached
    if not found:
        return None, {}

    def joined(parts: dict[str, csr_array]) -> csr_array:
        shapes = {kind: (graph["item"].num_nodes, graph[kind].num_nodes) for kind in sides}
        blocks = [parts.get(kind, csr_array(shapes[kind], dtype=np.float32)) for kind in sides]
        return hstack(blocks, format="csr").sign()

    by_relation = {name: joined(parts) for name, parts in found.items()}
    whole = sum(by_relation.values()).sign()  # type: ignore[union-attr]
    shared = {
        name: np.minimum(degrees(x)[1] - 1, 50).clip(0).sum() for name, x in by_relation.items()
    }
    for edge_type in graph.edge_types:  # a cut in time must not change which are chosen
        if "time" in graph[edge_type] and edge_type[1] in shared and "user" not in edge_type[::2]:
            shared[edge_type[1]] = np.inf
    best = sorted(filter(shared.__getitem__, shared), key=lambda name: -shared[name])
    apart = best[:_MOST_RELATIONS] if len(best) > 1 else []
    return _tf_idf(whole), {f"relation {name}": _tf_idf(by_relation[name]) for name in apart}


def _leaving(graph: HeteroData, kind: str, sides: list[str]) -> list[tuple[str, str, csr_array]]:
    """The relations between a node type and the side types, each as a matrix from the first."""
    found = []
    for edge_type in sorted(graph.edge_types):
        head, _, tail = edge_type
        if not ((head == kind and tail in sides) or (tail == kind and head in sides)):
            continue
        for name, matrix in _by_relation(graph, edge_type):
            if head == kind:
                found.append((name, tail, matrix))
            if tail == kind:
                found.append((name, head, flipped(matrix)))
    return found


def _by_relation(graph: HeteroData, edge_type: EdgeType) -> list[tuple[str, csr_array]]:
    """The commonest relations of triples apart, and the rest together."""
    store = graph[edge_type]
    if "relation" not in store:
        return [(edge_type[1], matrix_of(graph, edge_type))]
    names, counts, found = store.get("relation_names"), store.relation.bincount(), []
    place = (-counts).argsort(stable=True).argsort().clamp(max=4 * _MOST_RELATIONS)
    for at in place[counts > 0].unique().tolist():
        relation, *others = (place == at).nonzero().flatten().tolist()
        part = copy(graph)
        part[edge_type].edge_index = store.edge_index[:, place[store.relation] == at]
        name = "other facts" if others else str(names[relation] if names else relation)
        found.append((name, matrix_of(part, edge_type)))
    return found


def _tf_idf(matrix: csr_array) -> csr_array:
    """An attribute that no other item has joins nothing, and is left out."""
    holders = degrees(matrix)[1]
    rarity = np.log1p(matrix.shape[0] / holders.clip(1)) * (holders > 1) * untied(len(holders))
    weighted = times(matrix, None, rarity).copy()
    weighted.eliminate_zeros()
    weighted = strongest(weighted, _MOST_ATTRIBUTES)
    return times(weighted, weighted.power(2).sum(1).clip(1e-12) ** -0.5, None)
