from typing import ClassVar, Literal

import torch
from torch import nn
from torch_geometric.data import HeteroData

from graphrec.data import Sizes, Task
from graphrec.models.base import Model
from graphrec.models.objectives import State
from graphrec.models.settings import PLAIN_DOT, Propagation, Widths
from graphrec.models.unread import Unread
from graphrec.nn import CosineDecoder, LightConv, NodeEmbeddings, Tower, views


class MAMF(Model, settings=Propagation):
    r"""Deep matrix factorisation joined with its attention variant (Li et al.).

    Users and items each have a dense tower :math:`z`, and one whose dense layers :math:`m`
    alternate with softmax gates :math:`x` (:class:`Tower`). The score is

    .. math:: h^\top [p^\top q ; z_u * z_i ; x_u * x_i ; m_u^\top m_i] + b

    which is a product of two vectors, each computed once for a node. ``MAMF.paper()`` feeds the
    towers plain embeddings and descends the logistic loss. ``MAMF()`` first smooths them over the
    likes, has narrower towers, and descends a softmax over cosines.

    Args:
        own_embedding: With ``layers``, whether a user has an embedding beside what they liked.
        widths: The widths of each tower's layers.
        gate: ``"scaled"`` multiplies the gates by their width. ``"literal"`` does not, as the paper
            reads, and then almost no signal passes.

    Shapes: a graph in; ``"user"`` and ``"item"`` out, each
    ``[seeds, factors + 3 * widths[-1] + 1]``.
    """

    dense: ClassVar = True
    attentive: ClassVar = True
    published = PLAIN_DOT | {
        "layers": 0,
        "widths": (512, 256, 128),
        "objective": "logistic",
        "negatives": 4,
        "initial_scale": 0.03,
        "learning_rate": 1e-4,
        "batch_size": 52,  # likes, which with their negatives make the 256 rows of a batch
        "epochs": 20,
    }

    own_embedding: bool = True
    widths: Widths = (64, 32, 16)
    gate: Literal["scaled", "literal"] = "scaled"
    factors = 128
    popularity_weight = 0.6
    shared_negatives = 2048
    network_rate = 0.03
    averaging = 0.98

    def unread(self, task: Task | None) -> Unread:
        yield from super().unread(task)
        if not self.attentive:
            yield "gate", "since it has no attention"

    def build(self, sizes: Sizes) -> None:
        self.inputs = NodeEmbeddings(sizes.users, sizes.items, self.factors, self.initial_scale)
        self.smooth = LightConv(self.layers)
        gates = [None] * self.dense + [self.gate] * self.attentive
        self.user_towers, self.item_towers = (
            nn.ModuleList(Tower(self.factors, self.widths, gate) for gate in gates)
            for _ in range(2)
        )
        # h has one weight for each dot product, and one for each element of the other products.
        last = self.widths[-1]
        spans = [self.factors, *[1] * last] * self.dense + [*[1] * last, last] * self.attentive
        self.mix = nn.Parameter(torch.ones(len(spans)))
        self.of_column = nn.Buffer(torch.repeat_interleave(torch.tensor(spans)), persistent=False)
        # Started anywhere but at the odds of a like, it gets there by silencing the towers.
        self.offset = nn.Parameter(-torch.tensor(float(self.negatives)).log())
        self.decoder = CosineDecoder(self.temperature, self.popularity_weight)

    def forward(self, graph: HeteroData) -> State:
        x = self.inputs(graph, with_users=self.own_embedding or not self.layers)
        if self.layers:
            x = self.smooth(x, views.normalized_likes(graph), normalize=False)
        p, q = views.seed_rows(graph, x)
        user = torch.cat([p] * self.dense + [tower(p) for tower in self.user_towers], 1)
        item = torch.cat([q] * self.dense + [tower(q) for tower in self.item_towers], 1)
        return self.decoder(graph, user * self.mix[self.of_column], item, self.offset)


class DeepMF(MAMF):
    r"""MAMF's first branch alone: the embeddings' product and the dense towers.

    .. math:: h^\top [p^\top q ; z_u * z_i] + b

    Shapes: as for :class:`MAMF`, with the columns of one branch.
    """

    attentive = False


class DeepAMF(MAMF):
    r"""MAMF's second branch alone: the towers with attention.

    .. math:: h^\top [x_u * x_i ; m_u^\top m_i] + b

    Shapes: as for :class:`MAMF`, with the columns of one branch.
    """

    dense = False
