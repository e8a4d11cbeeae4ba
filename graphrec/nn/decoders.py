"""Decoders, which turn a user's and an item's vectors into states that score."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, embedding, normalize, pad
from torch_geometric.data import HeteroData

from graphrec.nn import views
from graphrec.ops import Adjacency, edge_dot


class CosineDecoder(nn.Module):
    r"""States whose dot product is a scaled cosine, plus the item's popularity and any bias.

    .. math:: s_{ui} = \cos(p_u, q_i) / \tau + \beta \log(1 + likes_i) + b_i

    Args:
        temperature: Tau. ``None`` takes the plain dot product in place of the cosine.
        popularity_weight: Beta. A cosine has no length in which to say that an item is popular.

    Shapes: ``[seed users, width]`` and ``[seed items, width]`` in. Out come ``"user"`` and
    ``"item"``, with one more column that carries the bias.
    """

    def __init__(self, temperature: float | None, popularity_weight: float) -> None:
        super().__init__()
        self.temperature, self.popularity_weight = temperature, popularity_weight

    def forward(
        self, graph: HeteroData, user: Tensor, item: Tensor, bias: Tensor | float = 0.0
    ) -> dict[str, Tensor]:
        popularity = views.log_popularity(graph)[views.seeds(graph, "item")]
        item = item if self.temperature is None else normalize(item)
        bias = self.popularity_weight * popularity + bias
        return {"user": self.user_state(user), "item": torch.cat([item, bias[:, None]], 1)}

    def user_state(self, user: Tensor) -> Tensor:
        user = user if self.temperature is None else normalize(user) / self.temperature
        return pad(user, (0, 1), value=1)


def usual_temperature(likes: Tensor) -> float:
    """For items with so many likes: 12 over the square of their entropy, from 0.08 to 0.5.

    The more items share the likes evenly, the further a user's own must stand out from the rest.
    """
    entropy = float(torch.special.entr(likes.double() / likes.sum()).sum())
    return round(min(0.5, max(0.08, 12 / max(entropy, 1) ** 2)), 3)


class BilinearDecoder(nn.Module):
    r"""GC-MC's softmax over rating levels, with shared bases (van den Berg et al., 2017).

    .. math:: Pr(r \mid u, i) = softmax_r(c_r + p_u^\top \sum_s a_{rs} P_s\, q_i)

    Args:
        width: The length of the vectors.
        levels: The number of rating levels.
        bases: The number of shared matrices :math:`P_s`.
        ordered: Start with a first basis that raises the rating, a second that spreads it, and so
            on, and with :math:`c_r` from the levels' frequencies. Shrinking the vectors then
            leads to the usual ratings, and not to uniform ones.

    Shapes: ``[users, width]`` and ``[items, width]`` in. Out come ``"user"``, which is
    ``[users, bases * width]``, and ``"item"``.
    """

    def __init__(self, width: int, levels: int, bases: int, ordered: bool) -> None:
        super().__init__()
        self.ordered = ordered
        matrices = [nn.init.orthogonal_(torch.empty(width, width)) for _ in range(bases)]
        self.bases = nn.Parameter(torch.cat(matrices, 1))
        powers = torch.linspace(-1, 1, levels) ** torch.arange(1, bases + 1)[:, None]
        mix = powers - powers.mean(1, keepdim=True)
        self.mix = nn.Parameter(mix if ordered else nn.init.xavier_uniform_(mix))
        self.level_values = nn.Buffer(torch.zeros(levels))
        self.level_offsets = nn.Buffer(torch.zeros(levels))

    def prepare(self, graph: HeteroData) -> None:
        """Take the levels' values and frequencies from the training graph."""
        level, values = views.levels(graph)
        self.level_values.copy_(values)
        self.level_offsets.copy_(self.ordered * level.bincount().log())

    def forward(self, graph: HeteroData, user: Tensor, item: Tensor) -> dict[str, Tensor]:
        return {"user": user @ self.bases, "item": item}

    def expected(self, products: Tensor) -> Tensor:
        """The mean rating, given each pair's product under each basis, ``[bases, ...]``."""
        return torch.tensordot(self.level_values, self._logits(products).softmax(0), 1)

    def loss(self, products: Tensor, level: Tensor) -> Tensor:
        """The cross-entropy of the true levels, given ``[bases, pairs]`` products."""
        return cross_entropy(self._logits(products)[None], level[None])

    def _logits(self, products: Tensor) -> Tensor:
        logits = torch.tensordot(self.mix.T, products, 1)
        return logits + self.level_offsets.view(-1, *[1] * (logits.dim() - 1))


def dots(several: Tensor, rows: Tensor, one: Tensor, others: Tensor) -> Tensor:
    """``[n, ...]``: each of the ``n`` vectors of ``several[rows]`` times ``one[others]``.

    ``rows`` and ``others`` broadcast, and no tensor of pairs by width is made.
    """
    shape, count = torch.broadcast_shapes(rows.shape, others.shape), several.shape[1]
    if rows.shape == (1, shape[-1]) and others.shape == (shape[0], 1):  # laid out for a softmax
        if len(others) == 1:
            return (_rows(several, rows[0]) @ one[others[0]][0]).T[:, None].contiguous()
        return embedding(others[:, 0], one) @ _rows(several, rows[0]).permute(1, 2, 0)
    if rows.numel() * others.numel() == shape.numel():  # any other whole tile
        return torch.einsum("...nw,...w->n...", several[rows], _rows(one, others))
    vectors = (
        rows.expand(shape).flatten() * count + torch.arange(count, device=rows.device)[:, None]
    )
    targets = others.expand(shape).flatten().repeat(count)
    edges = Adjacency.of_indices(vectors.flatten(), targets, (len(several) * count, len(one)))
    return edge_dot(edges, several.flatten(0, 1), one).view(count, *shape)


def by_basis(state: dict[str, Tensor]) -> Tensor:
    """The users' states as ``[users, bases, width]``. A :class:`CosineDecoder` has one basis."""
    return state["user"].unflatten(1, (-1, state["item"].shape[1]))


def _rows(table: Tensor, index: Tensor) -> Tensor:
    """``table[index]``, with no copy for consecutive rows, which is how a ranking asks."""
    if index.is_cpu and index.numel() and (index.flatten().diff() == 1).all():
        return table.narrow(0, int(index.flatten()[0]), index.numel()).unflatten(0, index.shape)
    return table[index]
