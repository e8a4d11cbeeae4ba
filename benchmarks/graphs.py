"""Edges to time operations on."""

import torch
from torch import Tensor


def power_law(nodes: int, edges: int, exponent: float = 0.8, seed: int = 0) -> Tensor:
    """Random edges whose ends are drawn in proportion to a node's rank to ``-exponent``."""
    rng = torch.Generator().manual_seed(seed)
    chance = (torch.arange(nodes) + 10.0) ** -exponent
    ranks = torch.multinomial(chance, 2 * edges, replacement=True, generator=rng).view(2, edges)
    return torch.stack([torch.randperm(nodes, generator=rng)[end] for end in ranks])


def undirected(likes: Tensor, users: int) -> Tensor:
    """Likes in both directions, over one range of nodes in which users come first."""
    pairs = torch.stack([likes[0], users + likes[1]])
    return torch.cat([pairs, pairs.flip(0)], 1)
