"""Why a user got a score: the score with and without each edge."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import networkx as nx
import pandas as pd
import torch
from torch import Tensor

from graphrec.errors import optional
from graphrec.models import Profiles
from graphrec.ops import Rows
from graphrec.serving.catalogue import Catalogue
from graphrec.serving.evidence import Evidence
from graphrec.serving.scorer import Scorer

_MOST_EDGES = 1000  # of each kind
_ENTRIES_AT_ONCE = 1 << 20
_NEGLIGIBLE = 1e-6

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
        graph: The same paths. Nodes are ``(type, id)`` with a ``label``. Edges have a ``label``,
            and as ``weight`` the size of their strongest reason.
    """

    user: Any
    item: Any
    score: float
    fallback: bool
    table: pd.DataFrame
    graph: nx.DiGraph

    @classmethod
    def of(
        cls, user: Any, item: Any, score: float, fallback: bool, reasons: list[Reason]
    ) -> "Explanation":
        rows = [(each.kind, each.id, each.effect, each.path()) for each in reasons]
        table = pd.DataFrame(rows, columns=["kind", "id", "effect", "path"], dtype=object)
        graph = nx.DiGraph()
        graph.add_edge(("user", user), ("item", item), label=f"{score:.3g}", weight=0.0)
        for reason in sorted(reasons, key=lambda each: abs(each.effect)):
            for head, name, tail in reason.edges:
                graph.add_edge(head, tail, label=name, weight=abs(reason.effect))
        nx.set_node_attributes(graph, {node: str(node[1]) for node in graph}, "label")
        return cls(user, item, score, fallback, table.astype({"effect": float}), graph)

    def __repr__(self) -> str:
        head = f"{self.user} and {self.item}: {self.score:.4g}{' (a fallback)' * self.fallback}"
        if self.table.empty:
            return f"{head}, which none of the user's edges moves"
        return f"{head}\n{self.table.round(4).to_string(index=False)}"

    def draw(self, axes: Any = None) -> Any:
        """Draw :attr:`graph` with matplotlib, and return the axes."""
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


def find_reasons(
    scorer: Scorer, catalogue: Catalogue, evidence: Evidence, user: int, item: int, k: int
) -> list[Reason]:
    """The ``k`` edges that move a known pair's score most, in either direction."""
    profile, ids = evidence.profile(user), {"user": catalogue.users, "item": catalogue.items}
    ids["entity"] = evidence.entities
    own, friends = profile.items.columns, profile.friends.columns

    def node(kind: str, index: Tensor | int) -> Node:
        return kind, ids[kind].raw[[int(index)]].item()

    def has(at: int) -> tuple[Node, str, Node]:
        name = "likes" if scorer.bounds is None else f"gave {float(profile.rating[at]):g} to"
        return node("user", user), name, node("item", own[at])

    def fact(subject: Tensor | int, entry: Tensor | int) -> tuple[Node, str, Node]:
        inverse, name = divmod(int(evidence.facts.relation[entry]), len(evidence.relations))
        ends = node("item", subject), node("entity", evidence.facts.neighbours.columns[entry])
        return ends[inverse], str(evidence.relations.raw[name]), ends[1 - inverse]

    by_item, by_friend = _edge_effects(scorer, profile, item)
    entries = evidence.facts.neighbours.locate(torch.tensor([item])).columns[:_MOST_EDGES]
    around = evidence.facts.neighbours.columns[entries]
    scores = scorer.with_neighbours(user, item, _leaving_out(around, torch.arange(-1, len(around))))
    effects = torch.cat([by_item, by_friend, scores[0] - scores[1:]])
    chosen = effects.abs().argsort(descending=True, stable=True)[:k]
    chosen = chosen[effects[chosen].abs() > _NEGLIGIBLE]

    reasons, theirs = [], evidence.facts.neighbours.locate(own)
    for at in chosen[effects[chosen].argsort(descending=True, stable=True)].tolist():
        effect = float(effects[at])
        if at < len(own):
            reasons.append(Reason("item", node("item", own[at])[1], effect, [has(at)]))
        elif (at := at - len(own)) < len(friends):
            friend = node("user", friends[at])
            path = [(node("user", user), "trusts", friend)]
            if item in evidence.profile(int(friends[at])).items.columns:
                path.append((friend, "has", node("item", item)))
            reasons.append(Reason("friend", friend[1], effect, path))
        else:
            entity, path = around[at - len(friends)], [fact(item, entries[at - len(friends)])]
            # The path starts from the user's weightiest item that is, or is next to, the entity.
            shared = (evidence.facts.neighbours.columns[theirs.columns] == entity).nonzero()[:, 0]
            itself = torch.isin(own, evidence.links[0, evidence.links[1] == entity]).nonzero()
            if len(itself):
                first = has(int(itself[0]))
                path = [first, (first[2], "is", node("entity", entity)), *path]
            elif len(shared):
                best = shared[by_item[theirs.owners()[shared]].argmax()]
                source = int(theirs.owners()[best])
                path = [has(source), fact(own[source], theirs.columns[best]), *path]
            reasons.append(Reason("fact", node("entity", entity)[1], effect, path))
    return reasons


def _edge_effects(scorer: Scorer, profile: Profiles, item: int) -> tuple[Tensor, ...]:
    """How far the score falls without each of a user's items, and without each friend."""
    own, friends = profile.items.columns, profile.friends.columns
    tried = torch.arange(len(own))[-_MOST_EDGES:]
    if len(own) > _MOST_EDGES and (vectors := scorer.directions("item")) is not None:
        tried = (vectors[own] @ vectors[item]).abs().topk(_MOST_EDGES).indices
    # The edges are numbered items first, and -1 leaves out none.
    left_out = torch.cat([torch.tensor([-1]), tried, len(own) + torch.arange(len(friends))])
    left_out, scores = left_out[: len(tried) + _MOST_EDGES + 1], []
    for part in left_out.split(min(256, _ENTRIES_AT_ONCE // (len(own) + len(friends) + 1) + 1)):
        places = _leaving_out(torch.arange(len(own)), part)
        variants = Profiles(
            Rows(places.ptr, own[places.columns]),
            profile.rating[places.columns],
            _leaving_out(friends, part - len(own)),
        )
        scores.append(
            scorer.visited_by(variants).tile(torch.arange(len(part)), torch.tensor([item]))
        )
    found, effects = torch.cat(scores).flatten(), torch.zeros(len(own) + len(friends))
    effects[left_out[1:]] = found[0] - found[1:]
    return effects.tensor_split([len(own)])


def _leaving_out(values: Tensor, places: Tensor) -> Rows:
    """For each place, a row of all the values but the one there."""
    whole = Rows(len(values) * torch.arange(len(places) + 1), values.repeat(len(places)))
    return whole.keep((torch.arange(len(values)) != places[:, None]).flatten())
