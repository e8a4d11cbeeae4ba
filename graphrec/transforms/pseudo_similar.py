from dataclasses import dataclass
from typing import Literal

import torch
from torch_geometric.data import HeteroData
from torch_geometric.transforms import BaseTransform
from torch_geometric.utils import coalesce

from graphrec.data import LIKES, PSEUDO_SIMILAR, RATES, TRUSTS, edges
from graphrec.errors import require_count
from graphrec.ops import row_overlaps


@dataclass
class PseudoSimilar(BaseTransform):
    """Adds the network that ARMF walks on.

    ``pseudo_similar`` edges lead from a user to their co-raters, with the number of shared items
    as ``weight``, and one way to those they trust. ``likes`` edges lead to the items they rated
    highly, which bridge to other users.

    Args:
        min_shared: The fewest shared items that make two users co-raters (the paper's delta).
        like_above: A like is a rating above this (the paper's sigma). By default it is any
            rating of at least the mean.
        among: Whether all ratings count as shared items, or only likes.
        trust: Whether trust edges join the network.
        keep: Each user's strongest co-raters by cosine, or ``None`` for all.
        sample: The most raters of one item to look at, or ``None`` for all. With neither
            limit the network is exact, symmetric in co-raters, and quadratic in cost.
        seed: Of that sample. By default it is drawn from torch's generator.
    """

    min_shared: int = 2
    like_above: float | None = None
    among: Literal["ratings", "likes"] = "ratings"
    trust: bool = True
    keep: int | None = 20
    sample: int | None = 200
    seed: int | None = None

    def __post_init__(self) -> None:
        for name in "min_shared", "keep", "sample":
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name))

    def forward(self, graph: HeteroData) -> HeteroData:
        rated = liked = graph[RATES].edge_index
        if (rating := graph[RATES].get("rating")) is not None:
            above = self.like_above
            liked = rated[:, rating >= rating.double().mean() if above is None else rating > above]
        pairs, shared = row_overlaps(
            liked if self.among == "likes" else rated,
            (graph["user"].num_nodes, graph["item"].num_nodes),
            min_shared=self.min_shared,
            keep=self.keep,
            sample=self.sample,
            seed=self.seed,
        )
        if self.trust and (trusted := edges(graph, TRUSTS).cpu()).numel():
            shared = torch.cat([shared, torch.ones(trusted.shape[1])])
            pairs, shared = coalesce(torch.cat([pairs, trusted], 1), shared, reduce="max")
        graph[PSEUDO_SIMILAR].edge_index = pairs.to(rated.device)
        graph[PSEUDO_SIMILAR].weight = shared.to(rated.device)
        graph[LIKES].edge_index = liked
        return graph
