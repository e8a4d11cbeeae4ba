"""What the factorisations of ratings share."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from graphrec.data import RATES, Sizes
from graphrec.models.base import DotProductModel, State
from graphrec.models.factorization.fold_in import learn_prior, posterior_means
from graphrec.models.factorization.gibbs import Chain
from graphrec.models.factorization.pull import Ties
from graphrec.models.fallback import Fallback
from graphrec.models.gradient import Batch, GradientModel
from graphrec.models.profiles import Profiles
from graphrec.ops.random import resolve_seed
from graphrec.ops.threads import threads_for_kernels

# What every published factorisation starts from. Descent lingers at rank one, so it waits long.
PUBLISHED = {"solver": "descent", "biases": False, "epochs": 200, "wait": 15}


class Factorization(GradientModel, DotProductModel):
    r"""A rating is :math:`p_u^\top W q_i`, with optional biases.

    A social model names its neighbours in :meth:`ties`, and its published term in
    :meth:`social_penalty`.

    Args:
        solver: ``"gibbs"`` averages posterior samples, one an epoch, and needs no rate, penalty
            or held-out data. ``"descent"`` minimises the published objective.
        biases: Whether users and items have biases.
        bilinear: Whether ``W`` is learnt or is the identity. Gibbs sampling learns it as the
            covariance of the prior.
        pattern_rank: For Gibbs sampling, how many singular vectors of the who-rated-what matrix
            inform the prior.
        regularization: For descent, the weight of the squared norms.
        social_weight: For descent, the weight of the social term.
    """

    tasks: ClassVar = ("rating",)
    published: ClassVar = PUBLISHED

    factors: PositiveInt = 10
    epochs: PositiveInt = 150
    solver: Literal["gibbs", "descent"] = "gibbs"
    biases: bool = True
    bilinear: bool = False
    pattern_rank: NonNegativeInt = 32
    regularization: NonNegativeFloat = 0.01
    social_weight: NonNegativeFloat = 1.0
    max_steps: PositiveInt | None = 32

    @property
    def descends(self) -> bool:
        return self.solver == "descent"

    @property
    def rank(self) -> int:
        """The width of the stored vectors, two columns of which carry the biases."""
        return self.factors + 2 if self.descends else max(2, 4 * self.factors)

    def search_space(self) -> Mapping[str, Sequence[Any]]:
        if self.descends:
            return self.around("factors", "learning_rate", "regularization", "social_weight")
        return {"pattern_rank": [0, 8, 32, 64], **self.around("factors")}

    def ties(self, graph: HeteroData) -> list[Ties]:
        """The kinds of neighbour that set a user's prior. Descent uses the first."""
        return []

    def social_penalty(self) -> Tensor | float:
        """The published social term, over :attr:`neighbours` and before its weight and half."""
        return 0.0

    def bytes_needed(self, sizes: Sizes, events: int) -> float:
        return (1 if self.descends else 4) * super().bytes_needed(sizes, 0) + 200 * events

    def build(self, sizes: Sizes) -> None:
        if not self.descends:  # the last rows stand for anyone unknown
            self.user_vectors = nn.Buffer(torch.zeros(sizes.users + 1, self.rank))
            self.item_vectors = nn.Buffer(torch.zeros(sizes.items + 1, self.rank))
            return
        self.user = nn.Parameter(0.05 * torch.randn(sizes.users, self.factors))
        self.item = nn.Parameter(0.05 * torch.randn(sizes.items, self.factors))
        self.attention = nn.Parameter(torch.eye(self.factors), requires_grad=self.bilinear)
        self.user_bias = nn.Parameter(torch.zeros(sizes.users, 1), requires_grad=self.biases)
        self.item_bias = nn.Parameter(torch.zeros(sizes.items, 1), requires_grad=self.biases)
        self.offset = nn.Buffer(torch.zeros(()))

    def prepare(self, graph: HeteroData) -> None:
        if not self.descends:
            with threads_for_kernels():
                self.chain = Chain(
                    graph[RATES].edge_index,
                    graph[RATES].rating,
                    (self.sizes.users, self.sizes.items),
                    self.ties(graph),
                    torch.Generator(self.device).manual_seed(resolve_seed(None)),
                    factors=self.factors,
                    biases=self.biases,
                    full_covariance=self.bilinear,
                    pattern_rank=self.pattern_rank,
                    rank=max(0, self.rank - 3),  # one more column serves users with no rating
                    sweeps=self.epochs,
                )
            return
        self.adrift = graph[RATES].edge_index[0].bincount(minlength=self.sizes.users) == 0
        if ties := self.ties(graph):
            self.neighbours = ties[0].heard(self.sizes.users)
            self.adrift &= self.neighbours.degree == 0
        mean = graph[RATES].rating.mean()
        if self.biases:
            self.offset.copy_(mean)
        else:  # start with products near the mean rating
            self.user.add_((mean.abs() / self.factors).sqrt())
            self.item.add_((mean.abs() / self.factors).sqrt() * mean.sign())

    def sweep(self, graph: HeteroData, rng: torch.Generator) -> None:
        self.chain.rng.set_state(rng.get_state())
        with threads_for_kernels():
            self.chain.sweep()

    def carried(self) -> list[tuple[object, str]]:
        return self.chain.carried()

    def settle(self) -> None:
        if not self.descends:
            with threads_for_kernels():
                user, item, self.unknown_item = vars(self).pop("chain").average()
            self.user_vectors.copy_(user)
            self.item_vectors.copy_(item)

    def loss(self, graph: HeteroData, batch: Batch) -> Tensor:
        """An unbiased estimate of the published objective, over the number of ratings."""
        assert batch.rating is not None
        error = self.score_pairs(self.encode(graph), batch.users, batch.items) - batch.rating
        penalty = self.regularization * self.norms() + self.social_weight * self.social_penalty()
        return (error.square().mean() + penalty / graph[RATES].num_edges) / 2

    def norms(self) -> Tensor | float:
        """The squared norms that ``regularization`` weighs."""
        return sum(weight.square().sum() for weight in self.parameters() if weight.requires_grad)

    def encode(self, graph: HeteroData) -> State:
        if not self.descends:
            return {"user": self.user_vectors[:-1], "item": self.item_vectors[:-1]}
        taste: Tensor = self.user
        if not self.training:  # with no rating and no neighbour, a vector has only shrunk to zero
            taste = taste.where(~self.adrift[:, None], taste[~self.adrift].mean(0))
        user = [
            self.offset + self.user_bias,
            torch.ones_like(self.user_bias),
            taste @ self.attention,
        ]
        item = [torch.ones_like(self.item_bias), self.item_bias, self.item]
        return {"user": torch.cat(user, 1), "item": torch.cat(item, 1)}

    def vectors(self, state: State, kind: str) -> Tensor | None:
        return state[kind][:, 2 if self.descends else 3 :] if self.factors else None

    def stand_in(self, graph: HeteroData, state: State, profiles: Profiles) -> State:
        return learn_prior(profiles, state["user"], state["item"])

    def users(self, state: State, stand_in: State, profiles: Profiles) -> State:
        return state | {"user": posterior_means(stand_in, profiles, state["user"], state["item"])}

    def fallback(self, graph: HeteroData, state: State) -> Fallback:
        if self.descends:
            return super().fallback(graph, state)
        by_item = state["item"] @ self.user_vectors[-1]
        return Fallback(self.unknown_item[:-1], by_item, self.unknown_item[-1])
