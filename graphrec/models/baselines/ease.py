from collections.abc import Mapping, Sequence
from typing import Any

import torch
from pydantic import PositiveFloat
from scipy import sparse
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from graphrec.data import Sizes
from graphrec.errors import Diverged
from graphrec.models.base import Model
from graphrec.models.export import exported
from graphrec.models.objectives import State
from graphrec.nn import views
from graphrec.ops import Adjacency, Rows, neighbour_sum
from graphrec.ops.sizes import totals
from graphrec.serving import Scorer
from graphrec.serving.scorers import PathScorer


class EASE(Model):
    r"""A linear item-to-item model in closed form (Steck, 2019).

    With :math:`P = (X^\top X + \lambda I)^{-1}`, the scores are :math:`X - X P / diag(P)`. With
    fewer users than items it inverts the users' Gram matrix :math:`K`, since :math:`X P = K X`.
    Time is cubic in the smaller side, which may not exceed 40,000.

    Args:
        regularization: Lambda. By default it is chosen on validation data.

    Shapes: a graph in; the likes by user, the inverse and its diagonal out.
    """

    published = {"regularization": 500.0}

    regularization: PositiveFloat | None = None

    def choices(self) -> Mapping[str, Sequence[Any]]:
        if self.regularization is not None:
            return {}
        return {"regularization": [1, 3, 10, 30, 100, 300, 1000, 3000, 10_000]}

    def build(self, sizes: Sizes) -> None:
        self.by_items, side = sizes.items <= sizes.users, min(sizes.users, sizes.items)
        self.inverse = nn.Buffer(torch.empty(side, side))
        self.diagonal = nn.Buffer(torch.ones(sizes.items))

    def sweep(self, graph: HeteroData, rng: torch.Generator) -> None:
        to_items, to_users = views.likes(graph)
        gram = self.inverse
        _fill_gram(gram, to_items if self.by_items else to_users)
        regularization = self.regularization or self.published["regularization"]
        gram.diagonal().add_(regularization)
        lower, failed = torch.linalg.cholesky_ex(gram)
        if failed:
            raise Diverged(f"{self!r} has a singular matrix; raise regularization")
        torch.cholesky_inverse(lower, out=self.inverse.T)
        if self.by_items:
            self.diagonal.copy_(self.inverse.diagonal())
            return
        explained, fans = torch.zeros_like(self.diagonal), to_users.rows
        for users in torch.arange(self.sizes.users, device=gram.device).split(256):
            liked = fans.select(users)
            products = to_items.rows.times(self.inverse[users].T)
            own = products[liked.columns, liked.owners()]
            explained += totals(liked.columns, len(explained), own)
        self.diagonal.copy_((1 - explained).clamp(min=1e-6) / regularization)

    def forward(self, graph: HeteroData) -> State:
        to_items, to_users = views.likes(graph)
        state: State = {"inverse": self.inverse, "diagonal": self.diagonal}
        state["likes_ptr"], state["likes"] = to_users.rows
        if not self.by_items:
            state["fans_ptr"], state["fans"] = to_items.rows
        return state

    def score_all(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        liked = Rows(state["likes_ptr"], state["likes"]).select(users)
        if self.by_items:
            products = liked.times(state["inverse"])
        else:
            products = Rows(state["fans_ptr"], state["fans"]).times(state["inverse"][users].T).T
        scores = products / -state["diagonal"]
        scores[liked.owners(), liked.columns] += 1
        return scores[:, items]

    def score(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        (some_users, row), (some_items, column) = (
            x.unique(return_inverse=True) for x in (users, items)
        )
        return self.score_all(state, some_users, some_items)[row, column]

    def export(self, graph: HeteroData) -> Scorer:
        tile = max(1, min(256, (1 << 24) // self.sizes.items)), self.sizes.items
        return exported(PathScorer, self, graph, embedding=None, tile_shape=tile)


def _fill_gram(gram: Tensor, edges: Adjacency) -> None:
    """The number of sources that each two targets share."""
    rows = edges.rows
    if gram.is_cpu:
        matrix = sparse.csr_array(
            (torch.ones(len(edges)).numpy(), *(x.numpy() for x in rows[::-1]))
        )
        transposed = matrix.T.tocsr()
        for start in range(0, len(gram), 1024):
            block = matrix[start : start + 1024] @ transposed
            gram[start : start + 1024] = torch.from_numpy(block.toarray())
        return
    width = max(1, min(1024, (1 << 27) // edges.size[0]))
    for targets in torch.arange(len(gram), device=gram.device).split(width):
        some, dense = rows.select(targets), gram.new_zeros(edges.size[0], len(targets))
        dense.index_put_((some.columns, some.owners()), gram.new_ones(()), accumulate=True)
        gram[targets] = neighbour_sum(edges, dense).T
