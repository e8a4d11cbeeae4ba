from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from pydantic import PositiveFloat
from scipy import sparse
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from graphrec.data import RATES, Sizes
from graphrec.errors import InputError
from graphrec.limits import require_memory
from graphrec.models.base import Model, State
from graphrec.ops import Adjacency, Rows

_LARGEST_SIDE = 40_000


class EASE(Model):
    r"""A linear item-to-item model in closed form (Steck, 2019).

    With :math:`P = (X^\top X + \lambda I)^{-1}`, the scores are :math:`X - X P / diag(P)`. With
    fewer users than items it inverts the users' Gram matrix :math:`K`, since :math:`X P = K X`.
    Time is cubic in the smaller side, which may not exceed 40,000.

    Args:
        regularization: Lambda. By default it is chosen on validation data.
    """

    published: ClassVar = {"regularization": 500.0}

    regularization: PositiveFloat | None = None

    def choices(self) -> Mapping[str, Sequence[Any]]:
        if self.regularization is not None:
            return {}
        return {"regularization": [1, 3, 10, 30, 100, 300, 1000, 3000, 10_000]}

    def build(self, sizes: Sizes) -> None:
        self.by_items = sizes.items <= sizes.users
        side = min(sizes.users, sizes.items)
        if side > _LARGEST_SIDE:
            raise InputError(
                f"EASE would invert a matrix of side {side:,} ({side**3 / 1e12:,.0f} TFLOP, "
                f"{12 * side**2 / 1e9:,.0f} GB) and stops at {_LARGEST_SIDE:,}; use another model"
            )
        self.inverse = nn.Buffer(torch.empty(side, side))
        self.diagonal = nn.Buffer(torch.ones(sizes.items))

    def prepare(self, graph: HeteroData) -> None:
        require_memory(12 * len(self.inverse) ** 2, "EASE", "use another model")
        self.likes = Adjacency(graph[RATES].edge_index, (self.sizes.users, self.sizes.items))

    def sweep(self, graph: HeteroData, rng: torch.Generator) -> None:
        rows = self.likes.rows if self.by_items else self.likes.flipped.rows
        parts = (torch.ones(len(self.likes)), rows.columns.cpu(), rows.ptr.cpu())
        matrix = sparse.csr_array(tuple(part.numpy() for part in parts))
        transposed, gram = matrix.T.tocsr(), self.inverse
        for start in range(0, len(gram), 1024):
            block = matrix[start : start + 1024] @ transposed
            gram[start : start + 1024] = torch.from_numpy(block.toarray())
        assert self.regularization is not None
        gram.diagonal().add_(self.regularization)
        lower, failed = torch.linalg.cholesky_ex(gram)
        if failed:
            raise InputError(f"{self!r} has a singular matrix; raise regularization")
        torch.cholesky_inverse(lower, out=self.inverse.T)
        if self.by_items:
            self.diagonal.copy_(self.inverse.diagonal())
            return
        explained, fans = torch.zeros_like(self.diagonal), self.likes.flipped.rows
        for users in torch.arange(self.sizes.users, device=self.device).split(256):
            liked = fans.select(users)
            products = self.likes.rows.times(self.inverse[users].T)
            explained += liked.columns.bincount(
                products[liked.columns, liked.owners()], len(explained)
            )
        self.diagonal.copy_((1 - explained).clamp(min=1e-6) / self.regularization)

    def encode(self, graph: HeteroData) -> State:
        by_user, by_item = self.likes.flipped.rows, self.likes.rows
        state = {"user_ptr": by_user.ptr, "items": by_user.columns}
        return (
            state if self.by_items else state | {"item_ptr": by_item.ptr, "users": by_item.columns}
        )

    def score(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        liked = Rows(state["user_ptr"], state["items"]).select(users)
        if self.by_items:
            products = liked.times(self.inverse)
        else:
            products = Rows(state["item_ptr"], state["users"]).times(self.inverse[users].T).T
        scores = products / -self.diagonal
        scores[liked.owners(), liked.columns] += 1
        return scores[:, items]

    def tile_shape(self) -> tuple[int, int]:
        return max(1, min(256, (1 << 24) // self.sizes.items)), self.sizes.items
