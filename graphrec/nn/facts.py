"""A knowledge graph in the forms that models read. Any of it may be empty."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding
from torch_geometric.data import HeteroData

from graphrec.data import IS, RATES, RELATES, Sizes, edges
from graphrec.nn.functional import table_rows
from graphrec.ops import Adjacency, Rows
from graphrec.ops.sorting import numbered


class Facts(NamedTuple):
    """Triples, each followed in the second half by its inverse under a relation of its own."""

    head: Tensor
    relation: Tensor
    tail: Tensor

    @classmethod
    def among_entities(cls, graph: HeteroData) -> "Facts":
        """With ``2 * relations`` relations."""
        return cls._with_inverses(*_triples(graph), Sizes.of(graph).relations)

    @classmethod
    def among_all(cls, graph: HeteroData, likes: bool) -> "Facts":
        """Over one range of users, items and entities, with ``2 * (relations + 2)`` relations.

        An item takes the place of its entity. Where several share one, the others get an "is"
        triple. The last relation before the inverses is "likes".
        """
        sizes, (head, relation, tail) = Sizes.of(graph), _triples(graph)
        item, entity = edges(graph, IS)
        node = entity_nodes(graph, sizes)
        others = torch.stack([sizes.users + item, node[entity]])
        extra = [others[:, others[0] != others[1]]]
        if likes:
            extra.append(graph[RATES].edge_index + head.new_tensor([[0], [sizes.users]]))
        pairs = torch.cat([torch.stack([node[head], node[tail]]), *extra], 1)
        kinds = [torch.full_like(part[0], sizes.relations + at) for at, part in enumerate(extra)]
        relation = torch.cat([relation, *kinds])
        return cls._with_inverses(pairs[0], relation, pairs[1], sizes.relations + 2)

    @classmethod
    def _with_inverses(cls, head: Tensor, relation: Tensor, tail: Tensor, count: int) -> "Facts":
        relation = torch.cat([relation, count + relation])
        return cls(torch.cat([head, tail]), relation, torch.cat([tail, head]))

    def by_head(self, nodes: int) -> Rows:
        """The positions of each node's triples."""
        leaving = Adjacency(torch.stack([self.tail, self.head]), nodes)
        return Rows(leaving.rows.ptr, leaving.order)

    def sample(self, count: int) -> "Facts":
        """At most ``count`` triples, drawn with replacement."""
        size = len(self.head)
        chosen = torch.randint(max(size, 1), (min(count, size),), device=self.head.device)
        return Facts(*(part[chosen] for part in self))


class ItemFacts(NamedTuple):
    """Each item's neighbouring entities, with a relation for each as :class:`Facts` numbers it."""

    neighbours: Rows
    relation: Tensor

    @classmethod
    def of(cls, graph: HeteroData) -> "ItemFacts":
        facts, (item, entity) = Facts.among_entities(graph), edges(graph, IS)
        entities = graph["entity"].num_nodes if len(entity) else 0
        reached = facts.by_head(entities).select(entity)
        ptr, fact = Rows.from_pairs(
            item[reached.owners()], reached.columns, graph["item"].num_nodes
        )
        return cls(Rows(ptr, facts.tail[fact]), facts.relation[fact])


def entity_nodes(graph: HeteroData, sizes: Sizes) -> Tensor:
    """Each entity's place in one range of users, items and entities: its item's, if it has one."""
    item, entity = edges(graph, IS)
    node = sizes.users + sizes.items + torch.arange(sizes.entities, device=item.device)
    return node.scatter_reduce_(0, entity, sizes.users + item, "amin")


def _triples(graph: HeteroData) -> tuple[Tensor, Tensor, Tensor]:
    head, tail = edges(graph, RELATES)
    stated = graph[RELATES].get("relation") if len(head) else None
    return head, torch.zeros_like(head) if stated is None else stated, tail


def filled(rows: Rows, width: int) -> Tensor:
    """``[rows, width]``: each row's first entries, repeated if it has too few, or -1 if none."""
    place = torch.arange(width, device=rows.ptr.device) % rows.lengths[:, None].clamp(min=1)
    padded = torch.cat([rows.columns, rows.columns.new_tensor([-1])])
    return padded[(rows.ptr[:-1, None] + place).where(rows.lengths[:, None] > 0, -1)]


def drawn(rows: Rows, width: int) -> Tensor:
    """:func:`filled`, with each row in a random order."""
    shuffled = torch.randperm(len(rows.columns), device=rows.ptr.device)
    order = shuffled[rows.owners()[shuffled].argsort(stable=True)]
    return filled(Rows(rows.ptr, rows.columns[order]), width)


def projected(table: Tensor, nodes: Tensor, relation: Tensor, matrices: Tensor) -> Tensor:
    """Each node's row times its relation's matrix, once for each distinct pair of the two."""
    pairs, place = numbered(relation * len(table) + nodes)
    counts = (pairs // len(table)).bincount(minlength=len(matrices))
    rows = table_rows(table, pairs % len(table)).split(counts.tolist())
    return embedding(place, torch.cat([x @ m for x, m in zip(rows, matrices, strict=True)]))


def entity_state(model: Any, graph: HeteroData) -> dict[str, Tensor]:
    """The entities' rows of a table of all nodes, by which facts are explained. Not in training."""
    if model.training:
        return {}
    return {"entity": model.inputs.table[entity_nodes(graph, model.sizes)]}
