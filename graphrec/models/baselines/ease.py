from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from pydantic import PositiveFloat
from scipy import sparse
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from graphrec.data import RATES, Sizes
from graphrec.errors import Diverged, TooLarge
from graphrec.models.base import Model, State
from graphrec.models.profiles import Profiles
from graphrec.ops import Adjacency, Rows
from graphrec.ops.rows import pointers
from graphrec.ops.sorting import numbered

_LARGEST_SIDE = 40_000
_LIKES = ("user_ptr", "items"), ("given_ptr", "given")  # of the trained users, and of profiles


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

    def bytes_needed(self, sizes: Sizes, events: int) -> float:
        if (side := min(sizes.users, sizes.items)) > _LARGEST_SIDE:
            raise TooLarge(
                f"EASE would invert a matrix of side {side:,} ({side**3 / 1e12:,.0f} TFLOP, "
                f"{12 * side**2 / 1e9:,.0f} GB) and stops at {_LARGEST_SIDE:,}; use another model"
            )
        return 12 * side**2 + super().bytes_needed(sizes, events)

    def build(self, sizes: Sizes) -> None:
        self.by_items, side = sizes.items <= sizes.users, min(sizes.users, sizes.items)
        self.inverse = nn.Buffer(torch.empty(side, side))
        self.diagonal = nn.Buffer(torch.ones(sizes.items))

    def prepare(self, graph: HeteroData) -> None:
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
            raise Diverged(f"{self!r} has a singular matrix; raise regularization")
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

    def users(self, state: State, stand_in: State, profiles: Profiles) -> State:
        liked, weight = profiles.borrowing(Rows(state["user_ptr"], state["items"]))
        return state | {"given_ptr": liked.ptr, "given": liked.columns, "weight": weight}

    def score(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        is_given = "given" in state
        likes = Rows(*(state[name] for name in _LIKES[is_given]))
        ptr, entries = likes.locate(users)
        liked = Rows(ptr, likes.columns[entries])
        weight = state["weight"][entries] if is_given else self.diagonal.new_ones(len(entries))
        own = self.diagonal.new_zeros(len(users), self.sizes.items)
        own.index_put_((liked.owners(), liked.columns), weight, accumulate=True)
        if self.by_items:
            products = liked.times(self.inverse, weight)
        elif not is_given:
            products = Rows(state["item_ptr"], state["users"]).times(self.inverse[users].T).T
        else:  # by Woodbury's identity, P = (I - X' K X) / lambda
            fans = Rows(state["item_ptr"], state["users"]).select(liked.columns)
            entry, count = fans.owners(), self.sizes.users
            pairs, place = numbered(liked.owners()[entry] * count + fans.columns)
            shared = Rows(pointers(pairs // count, len(users)), pairs % count)
            mixed = shared.times(self.inverse, place.bincount(weight[entry]))
            products = own - Rows(state["item_ptr"], state["users"]).times(mixed.T).T
            products /= self.regularization or 1
        return own.addcdiv_(products, self.diagonal, value=-1)[:, items]

    def tile_shape(self) -> tuple[int, int]:
        return max(1, min(256, (1 << 24) // self.sizes.items)), self.sizes.items
