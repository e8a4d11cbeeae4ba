from torch_geometric.data import HeteroData
from torch_geometric.transforms import BaseTransform


class AddReverseEdges(BaseTransform):
    """Adds ``(b, "rev_x", a)``, with the same attributes, for each edge type ``(a, "x", b)``.

    Unlike PyG's ``ToUndirected`` it merges nothing, so trust keeps its direction and relation
    ids are not added together.
    """

    def forward(self, graph: HeteroData) -> HeteroData:
        for source, name, target in graph.edge_types:
            if not name.startswith("rev_"):
                store = graph[source, name, target]
                reverse = {**store, "edge_index": store.edge_index.flip(0)}
                graph[target, f"rev_{name}", source].update(reverse)
        return graph
