"""The paths of a graph. They follow from the two ends of each edge type, whatever its name.

Which steps there are depends on the edge types and their attributes alone, so a graph has the
same ones with and without its hidden edges.
"""

import os

import numpy as np
import torch
from scipy.sparse import csr_array
from torch_geometric.data import HeteroData

from graphrec import data
from graphrec.data import RATES, TRUSTS, EdgeType
from graphrec.data.events import has_order, order_keys
from graphrec.data.splits import Cut
from graphrec.models.paths.attributes import attributes
from graphrec.models.paths.builder import Builder
from graphrec.models.paths.matrices import degrees, flipped, matrix_of, scaled, thinned, times
from graphrec.ops.csr import Csr
from graphrec.ops.pruned import pruned_product, strongest, successors
from graphrec.ops.sorting import sort_stably
from graphrec.ops.svd import right_singular_vectors
from graphrec.serving.paths import popularity
from graphrec.serving.paths.histories import Histories
from graphrec.serving.paths.plan import DISLIKES, FRIENDS, LIKES
from graphrec.serving.trained_model import Arrays

X = os.environ.get("X", "").split()
_HUB = 500  # a node with more edges of a type is sampled
_SECOND_STEP = 50  # results of a first step go on


def derive(graph: HeteroData, cut: Cut, neighbours: int, rank: int, device: torch.device) -> Arrays:
    """The plan, the tables and each user's own edges, for a graph with one edge for each pair."""
    paths = _Paths(graph, cut, neighbours, rank, device)
    paths.through_likes()
    paths.through_attributes()
    if has_order(graph):
        paths.through_order()
    for edge_type in paths.graph.edge_types:
        if edge_type != RATES and edge_type[0] == "user":
            paths.from_users(edge_type)
        elif edge_type[2] == "user":
            paths.from_users(edge_type, backwards=True)
        elif edge_type[::2] == ("item", "item"):
            paths.between_items(edge_type)
    paths.through_popularity()
    return paths.finished() | Histories(paths.own, paths.attributes).as_state()


class _Paths(Builder):
    def __init__(
        self, graph: HeteroData, cut: Cut, neighbours: int, rank: int, device: torch.device
    ) -> None:
        super().__init__(cut)
        self.device, self.graph = device, graph
        self.neighbours, self.rank = neighbours, rank
        self.likes = matrix_of(self.graph, RATES)
        self.state["degree"] = degrees(self.likes)[1].clip(1)
        self.own[LIKES], self.attributes = self._histories(by_time=cut != "random")
        self.liked = self.start(LIKES)
        self.fading = [] if cut == "random" else [0.1, 1.5, 6.0]

    def through_likes(self) -> None:
        """Items with the same fans, users with the same items, and the leading factors."""
        by_item, by_user = flipped(self.likes), self.likes
        fans = thinned(scaled(by_item, 0.4, 0.5), _HUB)
        self.onward = thinned(scaled(by_user, 0, 0.4), _HUB)
        alike = pruned_product(fans, self.onward, self.neighbours, diagonal=False)
        alike = times(alike, self.state["degree"] ** -0.2, None)
        self.table("alike", alike, "those who liked {} liked {}")
        self.table("fans", fans, "{} is liked by {}", "user")
        self.table("liked", thinned(scaled(by_user, 0, 0.2), _HUB // 2), "{} likes {}")

        first = self.send(self.liked, "alike", "similar items")
        self.send(self.start(LIKES, rarity=0.4), "alike", "similar items")
        self.send(self.best(first, _SECOND_STEP), "alike", "similar items")
        self.near = self.send(self.liked, "fans")
        self.nearest = self.best(self.near, self.neighbours)
        self.send(self.nearest, "liked", "similar users")
        self.send(self.best(self.near, self.neighbours // 2, power=3), "liked", "similar users")
        if "-peers" not in X:
            peers = pruned_product(thinned(scaled(by_user, 0.5, 0), _HUB), fans, 50, diagonal=False)
            self.table("peers", peers, "{} has much in common with {}", "user")
            further = self.best(self.send(self.best(self.near, 50), "peers"), _SECOND_STEP)
            self.send(further, "liked", "similar users")
        if "gf" in X:
            self.gather(self.near, "fans", "similar users")
        if "ga" in X:
            self.gather(self.liked, "alike", "similar items")
        if "ga2" in X:
            self.gather(first, "alike", "similar items")

        most = min(self.rank, max(1, min(self.likes.shape) // 4))
        vectors, self.state["strength"] = self._singular(scaled(by_user, 0.5, 0.5), most)
        vectors *= self.state["degree"][:, None] ** 0.3
        self.factors("tastes", vectors, vectors, "{} suits the same tastes as {}")
        for rank in sorted({max(1, most // 16), max(1, most // 4), most}):
            self.project(self.start(LIKES, rarity=0.6), "tastes", rank, "tastes")
        for half_life in self.fading:
            self.send(self.start(LIKES, half_life=half_life), "alike", "order")
            faded = self.start(LIKES, half_life=half_life, rarity=0.6)
            self.project(faded, "tastes", min(64, most), "order")
        for name in filter(self.attributes.__contains__, ("rating", "weight")):
            self.send(self.start(LIKES, by=name), "alike", "ratings")
            self.project(self.start(LIKES, by=name, rarity=0.6), "tastes", min(64, most), "ratings")

    def through_order(self) -> None:
        """What comes next, soon after, and shortly before."""
        sequences = self.own[LIKES] if self.fading else self._histories(by_time=True)[0]
        backwards = Csr(sequences.ptr[-1] - sequences.ptr[::-1], sequences.columns[::-1])
        degree, soon = self.state["degree"], 0.8 ** np.arange(12)
        for name, rows, weights, phrase in (
            ("next", sequences, soon[:1], "those who liked {} liked {} next"),
            ("soon", sequences, soon, "those who liked {} liked {} soon after"),
            ("before", backwards, soon, "those who liked {} had just liked {}"),
        ):
            scale = degree**-0.3 * popularity.untied(len(degree))
            table = successors(rows, weights, scale, self.neighbours)
            self.table(name, times(table, degree**-0.6, None), phrase)
            for half_life in self.fading:
                self.send(self.start(LIKES, half_life=half_life), name, "order")
            if name != "next":
                self.send(self.liked, name, "order")
        if not self.fading:
            return
        recent = self.start(LIKES, half_life=self.fading[1])
        self.send(self.best(self.send(recent, "soon"), _SECOND_STEP), "soon", "order")
        right = self._singular(self.tables["soon"], min(64, max(1, len(degree) // 4)))[0]
        self.factors("flow", self.tables["soon"] @ right, right, "items like {} lead on to {}")
        for half_life in self.fading:
            self.project(self.start(LIKES, half_life=half_life), "flow", right.shape[1], "order")

    def through_attributes(self) -> None:
        """Items that share entities, by all relations together and by the commonest apart."""
        whole, by_relation = attributes(self.graph)
        if whole is None:
            return
        popular = self.state["degree"] ** 0.05 * popularity.untied(whole.shape[0])
        holders = strongest(times(flipped(whole), None, popular), _HUB)
        related = pruned_product(whole, holders, self.neighbours, diagonal=False)
        self.table("related", related, "{} is related to {}")
        first = self.send(self.liked, "related", "knowledge")
        self.send(self.best(first, _SECOND_STEP), "alike", "knowledge")
        self.send(self.best(self.send(self.liked, "alike"), _SECOND_STEP), "related", "knowledge")
        for half_life in self.fading:
            self.send(self.start(LIKES, half_life=half_life), "related", "knowledge")
        for name, matrix in {"attributes": whole, **by_relation}.items():
            self.table(name, matrix, "{} shares " + _plain(name) + " with {}", "attribute")
            self.gather(self.send(self.liked, name), name, "knowledge")
        for half_life in self.fading[:2]:
            profile = self.send(self.start(LIKES, half_life=half_life), "attributes")
            self.gather(profile, "attributes", "knowledge")

    def from_users(self, edge_type: EdgeType, backwards: bool = False) -> None:
        """A user's own edges of another type: to users, to items or to anything else."""
        matrix = matrix_of(self.graph, edge_type, weighted=True)
        matrix, nodes = (flipped(matrix), edge_type[0]) if backwards else (matrix, edge_type[2])
        sort = {TRUSTS: FRIENDS, data.DISLIKES: DISLIKES}.get(edge_type, " ".join(edge_type))
        kind = {FRIENDS: "trust", DISLIKES: "ratings"}.get(sort, edge_type[1])
        phrase = ("{1} %s {0}" if backwards else "{} %s {}") % _plain(edge_type[1])
        self.own[sort] = Csr(matrix.indptr.astype(np.int64), matrix.indices)
        self.table(sort, thinned(scaled(matrix, 0.5, 0.2), self.neighbours), phrase, nodes)
        own = self.start(sort, nodes, kind if nodes == "item" and sort != DISLIKES else "")
        if nodes == "user":
            first = self.send(own, "liked", kind)
            self.send(self.best(first, _SECOND_STEP), "alike", kind)
            self.send(self.best(self.meet(own, self.near), _SECOND_STEP), "liked", kind)
            for source in own, self.nearest:
                self.send(self.best(self.send(source, sort), self.neighbours), "liked", kind)
            return
        holders = thinned(scaled(flipped(matrix), 0.6, 0.5), _HUB)
        phrase = f"those with {_plain(edge_type[1])} {{}} liked {{}}"
        table = self.table(f"{sort} and liked", pruned_product(holders, self.onward, 100), phrase)
        self.send(own, table, kind)
        if nodes == "item":
            self.send(self.nearest, sort, kind)
            self.item_feature(np.log1p(degrees(matrix)[1]), kind)
        for other in self.graph.edge_types:  # such as from the tags that they follow to items
            if nodes != "item" and {other[0], other[2]} == {nodes, "item"}:
                self.send(own, self._to_items(other, backwards=other[0] == "item"), kind)

    def between_items(self, edge_type: EdgeType) -> None:
        for backwards in False, True:
            table = self._to_items(edge_type, backwards)
            first = self.send(self.liked, table, edge_type[1])
            for half_life in self.fading[1:2]:
                self.send(self.start(LIKES, half_life=half_life), table, edge_type[1])
        self.send(self.best(first, _SECOND_STEP), "alike", edge_type[1])

    def through_popularity(self) -> None:
        events, counts = self.graph[RATES], degrees(self.likes)[1]
        self.item_feature(np.log1p(counts), "popularity")
        if "rating" in events:
            rating, item = events.rating.double().numpy(), events.edge_index[1].numpy()
            above = np.bincount(item, rating - rating.mean(), len(counts))
            self.item_feature(above / (counts + 5) / (rating.std() or 1), "ratings")
        self.state |= popularity.popular(popularity.POPULAR, counts)
        self.start(popularity.POPULAR, kind="popularity")
        if "time" not in events:
            return
        time, order = (each.numpy() for each in sort_stably(events.time))
        item = events.edge_index[1].numpy()[order].astype(np.int32)
        self.state["event_time"] = time
        if self.plan.cut == "time":
            self.state |= {"event_item": item} | popularity.trends(item, time, len(counts))
            self.plan.item_kinds += ["time"] * popularity.TREND_FEATURES
            self.start(popularity.TRENDING, kind="time")

    def _histories(self, by_time: bool) -> tuple[Csr, Arrays]:
        events = self.graph[RATES]
        user, item = events.edge_index
        order = sort_stably(order_keys(self.graph) if by_time else item)[1]
        order = order[sort_stably(user[order])[1]].numpy()
        own = {
            name: events[name].numpy() for name in ("rating", "weight", "time") if name in events
        }
        likes = Csr(self.likes.indptr.astype(np.int64), item.numpy()[order])
        return likes, {name: values[order] for name, values in own.items()}

    def _to_items(self, edge_type: EdgeType, backwards: bool) -> str:
        name = " ".join(edge_type) + ", backwards" * backwards
        if name in self.tables:
            return name
        matrix = matrix_of(self.graph, edge_type, weighted=True)
        matrix = scaled(flipped(matrix) if backwards else matrix, 0.5, 0)
        matrix = strongest(times(matrix, None, self.state["degree"] ** 0.05), self.neighbours)
        phrase = ("{1} %s {0}" if backwards else "{} %s {}") % _plain(edge_type[1])
        return self.table(name, matrix, phrase)

    def _singular(self, matrix: csr_array, rank: int) -> tuple[np.ndarray, ...]:
        found = right_singular_vectors(matrix, rank, self.device)
        return tuple(each.cpu().numpy() for each in found)


def _plain(text: str) -> str:
    """A caller's text, fit to stand in a phrase."""
    return text.replace("{", "{{").replace("}", "}}")
