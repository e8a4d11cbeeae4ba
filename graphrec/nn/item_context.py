"""KGCMC's context of an item in the knowledge graph (after CGAT; Yang et al., 2020)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, softplus
from torch_geometric.data import HeteroData

from graphrec.data import IS, Sizes, edges
from graphrec.nn.facts import Facts, ItemFacts, drawn, filled
from graphrec.nn.functional import recurrent, table_rows
from graphrec.nn.neighbour_conv import NeighbourConv
from graphrec.ops import Adjacency, Rows
from graphrec.ops.rows import pointers
from graphrec.ops.sorting import numbered
from graphrec.samplers import BiasedWalk


class ItemContext(nn.Module):
    r"""The parts of KGCMC's context of an item that do not depend on the user.

    With :math:`h` the item's own entity, each sampled triple :math:`(h, r, t)` gives a key and a
    value of the local context. The non-local one reads the entities that walks visit most:

    .. math::
        k = \tanh(W_k [h ; W_r [t ; r]]), \quad v = W_m [h ; t], \quad
        c^{far} = \tanh(W_m [h ; GRU(visited)])

    Wherever an item has no entity, or an entity no neighbour, the index is that of a last row of
    the entities' table, which stays zero.

    Args:
        sizes: The numbers of items, entities and relations.
        width: The length of all vectors.
        neighbours: How many triples, and how many visited entities, are read.
        walk: Draws the walks from each item's entity.
    """

    def __init__(self, sizes: Sizes, width: int, neighbours: int, walk: BiasedWalk) -> None:
        super().__init__()
        self.sizes, self.neighbours, self.walk = sizes, neighbours, walk
        self.relation = nn.Parameter(0.1 * torch.randn(2 * sizes.relations + 1, width))
        self.translate = nn.Linear(2 * width, width, bias=False)
        self.key, self.merge = nn.Linear(2 * width, width), nn.Linear(2 * width, width)
        self.query, self.reader = nn.Linear(width, width), nn.GRU(width, width)
        self.gate = nn.Parameter(torch.zeros(width))
        self.average = NeighbourConv("mean")

    def prepare(self, graph: HeteroData) -> None:
        """Draw each item's triples and walks, once."""
        sizes, (item, entity) = self.sizes, edges(graph, IS)
        self.facts, (around, relation) = Facts.among_entities(graph), ItemFacts.of(graph)
        self.head = item.new_full((sizes.items,), sizes.entities)
        self.head.scatter_reduce_(0, item, entity, "amin")
        self.around = Adjacency(
            torch.stack([around.columns, around.owners()]), (sizes.entities + 1, sizes.items)
        )
        chosen = drawn(around.locate(torch.arange(sizes.items).to(item)), self.neighbours)
        self.tails = torch.cat([around.columns, item.new_tensor([sizes.entities])])[chosen]
        self.kinds = torch.cat([relation, item.new_tensor([2 * sizes.relations])])[chosen]
        self.visited = self._most_visited(graph).to(item.device)

    def local(self, entities: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        """The keys and values of each item's neighbours, ``[items, neighbours, width]``."""
        head, tails = (
            self._rows(entities, self.head[items]),
            self._rows(entities, self.tails[items]),
        )
        facts = self._translated(tails, self.kinds[items])
        return _joined(self.key, head, facts).tanh(), _joined(self.merge, head, tails)

    def non_local(self, entities: Tensor, items: Tensor) -> Tensor:
        """From a GRU over the entities that the walks visit most, the least of them first."""
        summary = recurrent(self.reader, self._rows(entities, self.visited[items].T))[1][0]
        return self.merge(torch.cat([self._rows(entities, self.head[items]), summary], 1)).tanh()

    def neighbour_mean(self, entities: Tensor, items: Tensor | None) -> Tensor:
        """The mean of all the neighbours of each of these items, or of every item."""
        if items is None:
            return self.average((entities, None), self.around)
        needed, around = self._around(items)
        return self.average((self._rows(entities, needed), None), around)

    def siblings(self, x: Tensor, items: Tensor | None) -> tuple[Tensor, Tensor]:
        """A message from items to their neighbours and back. A rare neighbour weighs more.

        Args:
            x: The vectors of ``items``, or of every item.

        Returns:
            The mean that each item receives, and what each neighbour sends.
        """
        around = self.around if items is None else self._around(items)[1]
        sharing = around.flipped.degree[:, None]
        rarity = sharing.rsqrt().where(sharing > 1, 0)
        sent = rarity * self.average((x, None), around.flipped)
        return self.average((sent, None), around), sent

    def loss(self, entities: Tensor, count: int) -> Tensor:
        """In ``count`` triples, a head should be nearer its tail than a random entity."""
        head, relation, tail = self.facts.sample(count)
        other = torch.randint_like(tail, max(1, self.sizes.entities))
        rows = self._rows(entities, torch.stack([head, tail, other]))
        true, false = (self._translated(rows[1:], relation.expand(2, -1)) - rows[0]).square().sum(2)
        return softplus(true - false).sum() / max(1, len(head))

    def _around(self, items: Tensor) -> tuple[Tensor, Adjacency]:
        """Some items' distinct neighbours, and the edges from those to the items."""
        lists = self.around.rows.select(items)
        needed, source = numbered(lists.columns)
        return needed, Adjacency.of_indices(source, lists.owners(), (len(needed), len(items)))

    def _rows(self, entities: Tensor, index: Tensor) -> Tensor:
        return table_rows(entities, index, padding_idx=self.sizes.entities)

    def _translated(self, tails: Tensor, relation: Tensor) -> Tensor:
        of_tail, of_relation = self.translate.weight.chunk(2, 1)
        return tails @ of_tail.T + embedding(relation, self.relation @ of_relation.T)

    def _most_visited(self, graph: HeteroData) -> Tensor:
        head, count = self.head.cpu(), self.sizes.entities
        item = (head < count).nonzero().flatten()
        if not len(item):
            return head[:, None].expand(-1, self.neighbours)
        visits = self.walk(graph, head[item]).view(len(item), -1)
        is_other = (visits >= 0) & (visits != head[item, None])
        pairs, times = (item[:, None] * count + visits)[is_other].unique(return_counts=True)
        pairs = pairs[(pairs // count * (visits.shape[1] + 1) - times).argsort(stable=True)]
        most = filled(Rows(pointers(pairs // count, len(head)), pairs % count), self.neighbours)
        return most.flip(1).where(most.flip(1) >= 0, count)


def _joined(layer: nn.Linear, head: Tensor, others: Tensor) -> Tensor:
    """The layer on ``[head ; other]`` for each other, with the head's half done once."""
    of_head, of_other = layer.weight.chunk(2, 1)
    return (head @ of_head.T + layer.bias)[:, None] + others @ of_other.T
