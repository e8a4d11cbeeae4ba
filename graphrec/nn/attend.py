import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from graphrec.ops import Adjacency, Rows
from graphrec.ops.sizes import at_once, rows_needed

_EDGES_AT_ONCE = 1 << 16


def attend_to_friends(layer: nn.Module, everyone: Tensor, own: Tensor, friends: Rows) -> Tensor:
    """Run a layer that keeps a vector for each edge, over a bounded number of edges at a time.

    Args:
        layer: Takes a bipartite pair and its edges, as :class:`GatedAttentionConv` does.
        everyone: ``[users, width]``, the vectors that friends are looked up in.
        own: ``[receivers, width]``.
        friends: For each receiver, rows of ``everyone``.

    Returns:
        ``[receivers, width]``.
    """
    if len(friends.columns) <= (most := at_once(_EDGES_AT_ONCE, own.device)):
        return _attend(layer, everyone, own, friends)
    sizes = (friends.ptr[1:] // most).unique_consecutive(return_counts=True)[1].tolist()
    parts = zip(
        torch.arange(len(own), device=own.device).split(sizes), own.split(sizes), strict=True
    )
    return torch.cat([_attend(layer, everyone, x, friends.select(rows)) for rows, x in parts])


def _attend(layer: nn.Module, everyone: Tensor, own: Tensor, friends: Rows) -> Tensor:
    senders, source = rows_needed(friends.columns)
    edges = Adjacency.of_indices(source, friends.owners(), (len(senders), len(own)))
    return layer((embedding(senders, everyone), own), edges)
