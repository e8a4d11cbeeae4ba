"""What the factorisations of ratings share."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Literal

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from graphrec.data import RATES, SIMILAR, Sizes, Task
from graphrec.models.base import Model
from graphrec.models.export import as_factors
from graphrec.models.factorization.gibbs import Chain
from graphrec.models.factorization.social_prior import Neighbours
from graphrec.models.objectives import Batch, State
from graphrec.models.settings import Descent
from graphrec.models.unread import Unread
from graphrec.nn import views
from graphrec.ops.random import resolve_seed
from graphrec.ops.threads import threads_for_kernels
from graphrec.serving import Scorer
from graphrec.transforms import PseudoSimilar, SimilarFriends

# What every published factorisation starts from. Descent lingers at rank one, so it waits long.
PUBLISHED = {"solver": "descent", "biases": False, "epochs": 200, "patience": 15}
PUBLISHED_WALKS = {"walks": 30, "walk_width": 20, "friends": 50, "like_above": 3.0, "exact": True}


class Factorization(Model, settings=Descent):
    r"""A rating is :math:`p_u^\top W q_i`, with optional biases.

    A social model names its kinds of neighbour in :meth:`neighbours`, and its published term in
    :meth:`social_penalty`.

    Args:
        factors: The length of a user's or an item's vector.
        solver: ``"gibbs"`` averages posterior samples, one an epoch, and needs no rate, penalty
            or held-out data. ``"descent"`` minimises the published objective.
        biases: Whether users and items have biases.
        bilinear: Whether ``W`` is learnt or is the identity. Gibbs sampling learns it as the
            covariance of the prior.
        pattern_rank: For Gibbs sampling, how many singular vectors of the who-rated-what matrix
            inform the prior.
        regularization: For descent, the weight of the squared norms.
        social_weight: For descent, the weight of the social term.

    Shapes: a graph in; ``"user"`` and ``"item"`` out, whose dot product is the rating. Descent
    gives ``[seeds, factors + 2]``, and Gibbs sampling a low-rank form of the samples' mean.
    """

    tasks = ("rating",)
    published = PUBLISHED

    factors: PositiveInt = 10
    solver: Literal["gibbs", "descent"] = "gibbs"
    biases: bool = True
    bilinear: bool = False
    pattern_rank: NonNegativeInt = 32
    regularization: NonNegativeFloat = 0.01
    social_weight: NonNegativeFloat = 1.0
    epochs = 150
    max_steps = 32

    def neighbours(self, graph: HeteroData) -> list[Neighbours]:
        """The kinds of neighbour that set a user's prior. Descent uses the first."""
        return []

    def social_penalty(self) -> Tensor | float:
        """The published social term, over :attr:`social_edges` and before its weight and half."""
        return 0.0

    def norms(self, graph: HeteroData) -> Tensor | float:
        """The squared norms that ``regularization`` weighs."""
        return sum(weight.square().sum() for weight in self.parameters() if weight.requires_grad)

    @property
    def descends(self) -> bool:
        return self.solver == "descent"

    def search_space(self) -> dict[str, Sequence[Any]]:
        if self.descends:
            return self.around("factors", "learning_rate", "regularization", "social_weight")
        return {"pattern_rank": [0, 8, 32, 64], **self.around("factors")}

    def unread(self, task: Task | None) -> Unread:
        yield from super().unread(task)
        if self.descends:
            yield "pattern_rank", "with solver='descent'"
        else:
            yield "regularization social_weight averaging patience", "with solver='gibbs'"
        if type(self).neighbours is Factorization.neighbours:
            yield "social_weight", "since it has no social term"
        if not self.factors:
            yield "bilinear", "since it has no factors"
        yield "network_rate", "since it has no layers"

    def build(self, sizes: Sizes) -> None:
        if not self.descends:  # the last rows stand for anyone unknown
            rank = max(2, 4 * self.factors)
            self.user_vectors: Tensor = nn.Buffer(torch.zeros(sizes.users + 1, rank))
            self.item_vectors: Tensor = nn.Buffer(torch.zeros(sizes.items + 1, rank))
            return
        self.user = nn.Parameter(0.05 * torch.randn(sizes.users, self.factors))
        self.item = nn.Parameter(0.05 * torch.randn(sizes.items, self.factors))
        self.attention = nn.Parameter(torch.eye(self.factors), requires_grad=self.bilinear)
        self.user_bias = nn.Parameter(torch.zeros(sizes.users, 1), requires_grad=self.biases)
        self.item_bias = nn.Parameter(torch.zeros(sizes.items, 1), requires_grad=self.biases)
        self.offset = nn.Buffer(torch.zeros(()))

    def prepare(self, graph: HeteroData) -> None:
        neighbours, index, rating = (
            self.neighbours(graph),
            graph[RATES].edge_index,
            graph[RATES].rating,
        )
        if not self.descends:
            with threads_for_kernels():
                self.chain = Chain(
                    index,
                    rating,
                    (self.sizes.users, self.sizes.items),
                    neighbours,
                    torch.Generator(index.device).manual_seed(resolve_seed(None)),
                    factors=self.factors,
                    biases=self.biases,
                    full_covariance=self.bilinear,
                    pattern_rank=self.pattern_rank,
                    rank=max(0, 4 * self.factors - 3),  # the rest carry biases and cold starts
                    sweeps=self.epochs,
                )
            return
        self.isolated = index[0].bincount(minlength=self.sizes.users) == 0
        if neighbours:
            self.social_edges = neighbours[0].incoming(self.sizes.users)
            self.isolated &= self.social_edges.degree == 0
        if self.biases:
            self.offset.copy_(rating.mean())
        else:  # start with products near the mean rating
            self.user.add_((rating.mean().abs() / self.factors).sqrt())
            self.item.add_((rating.mean().abs() / self.factors).sqrt() * rating.mean().sign())

    def forward(self, graph: HeteroData) -> State:
        if not self.descends:
            if hasattr(self, "chain"):
                with threads_for_kernels():
                    self.user_vectors, self.item_vectors, self.unknown_item = self.chain.average()
            return {"user": self.user_vectors[:-1], "item": self.item_vectors[:-1]}
        taste: Tensor = self.user
        if not self.training:  # with no rating and no neighbour, a vector has only shrunk to zero
            taste = taste.where(~self.isolated[:, None], taste[~self.isolated].mean(0))
        of_user = [
            self.offset + self.user_bias,
            torch.ones_like(self.user_bias),
            taste @ self.attention,
        ]
        of_item = [torch.ones_like(self.item_bias), self.item_bias, self.item]
        user, item = views.seed_rows(
            graph, torch.cat([torch.cat(of_user, 1), torch.cat(of_item, 1)])
        )
        return {"user": user, "item": item}

    def loss(self, graph: HeteroData, batch: Batch) -> Tensor:
        """An unbiased estimate of the published objective, over the number of ratings."""
        penalty = (
            self.regularization * self.norms(graph) + self.social_weight * self.social_penalty()
        )
        return (super().loss(graph, batch) + penalty / graph[RATES].num_edges) / 2

    def sweep(self, graph: HeteroData, rng: torch.Generator) -> None:
        self.chain.rng.set_state(rng.get_state())
        with threads_for_kernels():
            self.chain.sweep()

    def export(self, graph: HeteroData) -> Scorer:
        fallback, embedding = None, ("", 2 if self.descends else 3, None) if self.factors else None
        if not self.descends:
            by_item = self(graph)["item"] @ self.user_vectors[-1]
            fallback = self.unknown_item[:-1], by_item, self.unknown_item[-1]
            vars(self).pop("chain", None)
        return as_factors(
            self, graph, fallback=fallback, fold_in=("posterior",), embedding=embedding
        )


def similar_friends(
    graph: HeteroData, network: PseudoSimilar, friends: SimilarFriends, exact: bool
) -> Tensor:
    """Users above their similar friends, from walks over a network."""
    if exact:
        network.keep = network.sample = friends.exact_up_to = None
    found = friends(network(copy(graph).cpu()))
    return found[SIMILAR].edge_index.to(graph[RATES].edge_index.device)
