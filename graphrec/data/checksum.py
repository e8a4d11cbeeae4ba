"""A fingerprint of a graph's data."""

import hashlib

from torch_geometric.data import HeteroData

from graphrec.data.schema import ATTRIBUTES, attributes_of, other_edge_types
from graphrec.tables.ids import as_text


def checksum(*graphs: HeteroData) -> str:
    """A SHA-256 of the graphs' raw ids, edges and attributes, in their order."""
    digest = hashlib.sha256()
    for graph in graphs:
        for kind in sorted(graph.node_types):
            digest.update("\0".join([kind, *as_text(graph[kind].raw_id)]).encode(errors="replace"))
        for edge_type in (
            *filter(graph.edge_types.__contains__, ATTRIBUTES),
            *other_edge_types(graph),
        ):
            for name in filter(
                graph[edge_type].__contains__, ["edge_index", *attributes_of(edge_type)]
            ):
                digest.update(f"{edge_type}{name}".encode())
                digest.update(graph[edge_type][name].cpu().contiguous().numpy().data)
    return digest.hexdigest()
