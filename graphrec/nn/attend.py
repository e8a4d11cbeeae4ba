import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from graphrec.ops import Adjacency, Rows
from graphrec.ops.sorting import numbered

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
    sizes = (friends.ptr[1:] // _EDGES_AT_ONCE).unique_consecutive(return_counts=True)[1].tolist()
    rows, results = torch.arange(len(own), device=own.device), []
    for part, x in zip(rows.split(sizes), own.split(sizes), strict=True):
        theirs = friends.select(part)
        senders, source = numbered(theirs.columns)
        edges = Adjacency(torch.stack([source, theirs.owners()]), (len(senders), len(x)))
        results.append(layer((embedding(senders, everyone), x), edges))
    return torch.cat(results)
