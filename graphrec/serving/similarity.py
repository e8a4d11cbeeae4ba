"""The users or items that are most alike."""

import torch
from torch import Tensor

from graphrec.models import Profiles
from graphrec.ops import Adjacency, Rows, neighbour_sum, top_k, top_k_dot
from graphrec.serving.scorer import Lists, Scorer


def most_alike(scorer: Scorer, profiles: Profiles, kind: str, nodes: Tensor, k: int) -> Lists:
    """By the cosine of the model's vectors. Without any, by that of who has what."""
    itself = Rows(torch.arange(len(nodes) + 1), nodes)
    if (vectors := scorer.directions(kind)) is not None:
        return top_k_dot(vectors[nodes], vectors, k, exclude=itself)
    size = profiles.size, len(scorer.fallback.by_item)
    has = Adjacency(torch.stack([profiles.items.owners(), profiles.items.columns]), size)
    has = has if kind == "item" else has.flipped
    scale = has.degree.clamp(min=1).rsqrt()

    def cosines(rows: slice, _: slice) -> Tensor:
        ends = has.rows.select(nodes[rows])
        own = torch.zeros(has.size[0], len(ends.lengths))
        own[ends.columns, ends.owners()] = 1
        found = neighbour_sum(has, own).T * scale[nodes[rows], None] * scale
        return found.where(found > 0, -torch.inf)

    shape = len(nodes), len(scale)
    return top_k(cosines, shape, k, exclude=itself, tile_shape=(32, len(scale)))
