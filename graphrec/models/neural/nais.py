from typing import Annotated, cast

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import embedding, pad
from torch_geometric.data import HeteroData

from graphrec.data import Sizes
from graphrec.models.base import Model
from graphrec.models.export import as_network
from graphrec.models.objectives import State
from graphrec.models.settings import Ranking
from graphrec.nn import views
from graphrec.ops import Adjacency, Rows, neighbour_sum
from graphrec.ops.csr import Csr
from graphrec.ops.sizes import at_once
from graphrec.ops.sorting import numbered
from graphrec.serving import Scorer
from graphrec.serving.profiles import Profiles

_PAIRS_AT_ONCE = 1 << 13  # their hidden layer stays in the cache
_HISTORY_AT_ONCE = 1 << 21
_BORROWED = 8


class NAIS(Model, settings=Ranking):
    r"""Neural attentive item similarity (He et al., 2018).

    .. math::
        s_{ui} = b_i + \frac{\sum_j e^{g_{ij}} p_i^\top q_j}{(\sum_j e^{g_{ij}})^\beta}, \quad
        g_{ij} = h^\top relu(W (p_i * q_j) + b)

    The sums run over the user's likes other than ``i``. The network sees two items and no user, so
    it runs once for each distinct pair of items.

    Args:
        factors: The length of an embedding.
        hidden: The width of the attention's hidden layer.
        smoothing: Beta.
        history: In training, a longer history is sampled down to this many items, and its sums are
            scaled back up. ``None`` takes it whole, at a cost quadratic in its length.

    Shapes: a graph in; the seed users' likes and the seed items' indices and embeddings out.
    """

    published = {
        "objective": "logistic",
        "negatives": 4,
        "history": None,
        "method": "adagrad",
        "learning_rate": 0.05,
        "batch_size": 256,
    }

    factors: PositiveInt = 32
    hidden: PositiveInt = 16
    smoothing: Annotated[float, Field(ge=0, le=1)] = 0.5
    history: PositiveInt | None = 16
    negatives = 4

    def build(self, sizes: Sizes) -> None:
        self.target, self.past = (
            nn.Parameter(0.01 * torch.randn(sizes.items, self.factors)) for _ in range(2)
        )
        self.bias = nn.Parameter(torch.zeros(sizes.items))
        self.judge = nn.Sequential(
            nn.Linear(self.factors, self.hidden), nn.ReLU(True), nn.Linear(self.hidden, 1, False)
        )

    def forward(self, graph: HeteroData) -> State:
        ptr, likes = views.likes(graph)[1].rows.select(views.seeds(graph, "user"))
        items = views.seeds(graph, "item")
        return {
            "likes_ptr": ptr,
            "likes": likes,
            "item_id": items,
            "item": self.target.detach()[items],
        }

    def fold_in(self, state: State, profiles: Profiles) -> State:
        """Attention takes no weights, so friends lend a few items to those who have fewer."""
        likes, profiles = Csr.of(_likes(state)), profiles.with_friends_below(_BORROWED)
        ptr, liked = map(torch.from_numpy, profiles.with_friends_likes(likes, most=_BORROWED)[0])
        return {"likes_ptr": ptr, "likes": liked}

    def score_all(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        liked, items = _likes(state).select(users), state["item_id"][items]
        past, column = numbered(liked.columns)
        parts = past.split(max(1, 2 * at_once(_PAIRS_AT_ONCE, items.device) // len(items)))
        terms = torch.cat([self._all_terms(items, part) for part in parts])
        sums = Rows(liked.ptr, column).times(terms.flatten(1))
        return self._finish(sums.view(len(users), 2, len(items)).mT, items)

    def score(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        users, items = torch.broadcast_tensors(users, state["item_id"][items])
        likes, flat = _likes(state), (users.flatten(), items.flatten())
        chunk = likes.lengths[flat[0]].cumsum(0) // at_once(_HISTORY_AT_ONCE, items.device)
        sizes = chunk.unique_consecutive(return_counts=True)[1].tolist()
        parts = zip(*(end.split(sizes) for end in flat), strict=True)
        sums = torch.cat([self._sums(likes, *part) for part in parts])
        return self._finish(sums, flat[1]).view(users.shape)

    def export(self, graph: HeteroData) -> Scorer:
        return as_network(self, graph, tile_shape=(1 << 14, 128))

    def _sums(self, likes: Rows, users: Tensor, items: Tensor) -> Tensor:
        liked = likes.select(users, most=self.history if self.training else None)
        row, count = liked.owners(), self.sizes.items
        pairs, source = numbered(items[row] * count + liked.columns)
        parts = pairs.split(at_once(_PAIRS_AT_ONCE, pairs.device))
        terms = [self._terms(part // count, part % count) for part in parts]
        edges = Adjacency.of_indices(source, row, (len(pairs), len(users)))
        sampled = likes.lengths[users] / liked.lengths.clamp(min=1)
        return neighbour_sum(edges, torch.cat(terms)) * sampled[:, None]

    def _terms(self, items: Tensor, past: Tensor) -> Tensor:
        """What a pair of items adds to the numerator and to the denominator."""
        product = embedding(items, self.target) * embedding(past, self.past)
        weight = self.judge(product).squeeze(-1).clamp(max=20).exp() * (items != past)
        return torch.stack([weight * product.sum(-1), weight], -1)

    def _all_terms(self, items: Tensor, past: Tensor) -> Tensor:
        """:meth:`_terms` as ``[past, 2, items]``. Folding the past into W leaves one product."""
        entry, output = cast(list[nn.Linear], self.judge[::2])
        target, past_rows = pad(self.target[items], (0, 1), value=1).T, self.past[past]
        bias = entry.bias[:, None].expand(len(past), -1, -1)
        folded = torch.cat([past_rows[:, None] * entry.weight, bias], 2).transpose(0, 1)
        hidden = (folded.flatten(0, 1) @ target).relu_().view(self.hidden, -1)
        logits = (output.weight @ hidden).view(len(past), len(items))
        weight = logits.clamp_(max=20).exp_() * (items != past[:, None])
        return torch.stack([weight * (past_rows @ target[:-1]), weight], 1)

    def _finish(self, sums: Tensor, items: Tensor) -> Tensor:
        return sums[..., 0] / sums[..., 1].clamp(min=1e-9) ** self.smoothing + self.bias[items]


def _likes(state: State) -> Rows:
    return Rows(state["likes_ptr"], state["likes"])
