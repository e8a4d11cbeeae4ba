from dataclasses import dataclass

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.transforms import BaseTransform

from graphrec.data import RATES, SIMILAR
from graphrec.errors import require_count
from graphrec.ops import SkipGram, nearest_neighbours
from graphrec.ops.random import resolve_seed
from graphrec.progress import progress
from graphrec.samplers import VDWalk, WalkSampler

_TOKENS_AT_ONCE = 1 << 22


@dataclass
class SimilarFriends(BaseTransform):
    """Adds ``similar`` edges from each user to the users whose walks are most like theirs.

    Skip-gram embeds the walks, a block at a time, and friends are the nearest by cosine. A user
    whom no walk brings together with another gets no friends and is nobody's friend.

    Args:
        sampler: Draws the walks, usually on the network of :class:`PseudoSimilar`.
        friends: How many friends a user gets.
        width: The length of skip-gram's vectors.
        window: Skip-gram's window.
        raters_only: Whether a friend must have rated something.
        exact_up_to: The most users to search exactly; see ``ops.nearest_neighbours``.
        seed: Of the walks and of skip-gram. By default it is drawn from torch's generator.
    """

    sampler: WalkSampler = VDWalk()  # noqa: RUF009 (samplers are frozen)
    friends: int = 50
    width: int = 20
    window: int = 5
    raters_only: bool = False
    exact_up_to: int | None = 100_000
    seed: int | None = None

    def __post_init__(self) -> None:
        require_count("friends", self.friends)

    def forward(self, graph: HeteroData) -> HeteroData:
        vectors, has_context = self.embed(graph)
        users, rated = has_context.nonzero().flatten(), graph[RATES].edge_index
        is_rater = rated[0].cpu().bincount(minlength=len(vectors))[users] > 0
        nearest = nearest_neighbours(
            vectors[users],
            self.friends,
            among=is_rater if self.raters_only else None,
            exact_up_to=self.exact_up_to,
        )
        found = nearest >= 0
        pairs = torch.stack([found.nonzero()[:, 0], nearest[found]])
        graph[SIMILAR].edge_index = users[pairs].to(rated.device)
        return graph

    def embed(self, graph: HeteroData) -> tuple[Tensor, Tensor]:
        """Each user's vector, and whether a walk brought the user together with another."""
        seed, count = resolve_seed(self.seed), graph["user"].num_nodes
        starts = self.sampler.starts(graph)
        starts = starts[torch.randperm(len(starts), generator=torch.Generator().manual_seed(seed))]
        at_once = max(1, _TOKENS_AT_ONCE // (self.sampler.walks * self.sampler.length))
        blocks = self.sampler.stream(graph, starts, seed, at_once)
        skip_gram = SkipGram(count, self.width, window=self.window, seed=seed)
        has_context = torch.zeros(count + 1, dtype=torch.bool)  # the last place takes the padding
        for done in progress(range(0, len(starts), at_once), "walks"):
            walks = next(blocks)
            skip_gram.train(walks, (done / len(starts), min(1, (done + at_once) / len(starts))))
            has_context[walks[((walks != walks[:, :1]) & (walks >= 0)).any(1)]] = True
        return skip_gram.vectors, has_context[:count]
