"""Why a user got a score, as a table and as a graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from graphrec.errors import optional
from graphrec.serving.paths.walks import Walk

Node = tuple[str, Any]  # "user", "item" or "entity", and a raw id


class Reason(NamedTuple):
    kind: str
    id: Any
    effect: float
    edges: list[tuple[Node, str, Node]]  # from the user's side to the item

    def path(self) -> str:
        return "; ".join(f"{head[1]} {name} {tail[1]}" for head, name, tail in self.edges)


@dataclass(frozen=True, repr=False)
class Explanation:
    """A score and its reasons, those that raise it most first.

    Attributes:
        table: ``kind`` (``item``, ``friend`` or ``fact``), ``id``, ``effect`` and ``path``. The
            effect is how far the score would fall without that edge.
        paths: For PathRanker, the walks that raise the score: ``kind``, ``path``, and its ``share``
            of what all of them add.
    """

    user: Any
    item: Any
    score: float
    fallback: bool
    reasons: list[Reason]
    walks: Sequence[Walk] = ()

    @cached_property
    def table(self) -> pd.DataFrame:
        rows = [(each.kind, each.id, each.effect, each.path()) for each in self.reasons]
        table = pd.DataFrame(rows, columns=["kind", "id", "effect", "path"], dtype=object)
        return table.astype({"effect": float})

    @cached_property
    def paths(self) -> pd.DataFrame:
        return pd.DataFrame(self.walks, columns=Walk._fields).astype({"share": float})

    @cached_property
    def graph(self) -> Any:
        """The same paths as a networkx ``DiGraph``, whose nodes are ``(type, id)``.

        Nodes and edges have a ``label``. An edge's ``weight`` is the size of its strongest reason.
        """
        import networkx as nx

        graph = nx.DiGraph()
        graph.add_edge(
            ("user", self.user), ("item", self.item), label=f"{self.score:.3g}", weight=0.0
        )
        for reason in sorted(self.reasons, key=lambda each: abs(each.effect)):
            for head, name, tail in reason.edges:
                graph.add_edge(head, tail, label=name, weight=abs(reason.effect))
        nx.set_node_attributes(graph, {node: str(node[1]) for node in graph}, "label")
        return graph

    def __repr__(self) -> str:
        head = f"{self.user} and {self.item}: {self.score:.4g}{' (a fallback)' * self.fallback}"
        if self.walks:
            lines = (f"{walk.share:4.0%}  {walk.path}" for walk in self.walks)
            return "\n".join([head, *lines])
        if self.table.empty:
            return f"{head}, which none of the user's edges moves"
        return f"{head}\n{self.table.round(4).to_string(index=False)}"

    def draw(self, axes: Any = None) -> Any:
        """Draw :attr:`graph` with matplotlib, and return the axes."""
        import networkx as nx

        pyplot = optional("matplotlib.pyplot", "plot")
        axes, graph = axes or pyplot.figure(figsize=(9, 6)).gca(), self.graph
        ends = {("user", self.user): 0, ("item", self.item): 3}
        layers: dict[int, list[Node]] = {}
        for node in graph:
            layers.setdefault(ends.get(node, 2 if node[0] == "entity" else 1), []).append(node)
        place = nx.multipartite_layout(graph, dict(sorted(layers.items())))
        weights = [weight for *_, weight in graph.edges(data="weight")]
        colours = {"user": "#9ecae1", "item": "#fdd0a2", "entity": "#c7e9c0"}
        with pyplot.rc_context({"text.parse_math": False}):  # an id may hold dollar signs
            nx.draw(
                graph,
                place,
                axes,
                labels=dict(graph.nodes(data="label")),
                node_color=[colours[kind] for kind, _ in graph],
                width=[0.5 + 3 * weight / (max(weights) or 1) for weight in weights],
                edge_color="grey",
                node_size=900,
                font_size=8,
            )
            labels = nx.get_edge_attributes(graph, "label")
            nx.draw_networkx_edge_labels(graph, place, labels, font_size=7, ax=axes)
        return axes
