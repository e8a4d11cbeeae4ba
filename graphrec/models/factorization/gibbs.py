"""Bayesian matrix factorisation by Gibbs sampling (after Salakhutdinov and Mnih, 2008)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from graphrec.models.factorization.cold_start import affinity, coldness
from graphrec.models.factorization.draws import gamma, normal
from graphrec.models.factorization.prior import Prior
from graphrec.models.factorization.sketch import ProductSketch
from graphrec.models.factorization.social_prior import Neighbours, SocialPrior
from graphrec.ops import Adjacency, solve_rows
from graphrec.ops.least_squares import Solution

# Each user and item has its own noise precision, with a Gamma prior of mean 1 and these shapes.
_USER_NOISE_SHAPE, _ITEM_NOISE_SHAPE = 10.0, 30.0
_FIRST_BIAS, _FIRST_FACTOR = 0.35, 0.16  # standard deviations
_BURN_IN = 0.1  # the share of the sweeps that is discarded
_SOCIAL_EVERY = 5
# Factors hardly rotate within this many sweeps, so they are averaged before they are multiplied.
_WINDOW = 5


class _Side:
    """The users or the items. A vector is a bias, if there are biases, and then the factors."""

    def __init__(
        self, ratings: Adjacency, values: Tensor, prior: Prior, noise_shape: float
    ) -> None:
        self.ratings, self.values = ratings, values[ratings.order]
        self.prior, self.noise_shape = prior, noise_shape
        self.vectors = normal(prior.rng, ratings.size[1], len(prior.variance))
        self.vectors[:, : prior.biases] *= _FIRST_BIAS
        self.vectors[:, prior.biases :] *= _FIRST_FACTOR
        self.reliability = torch.ones_like(ratings.degree)
        self.shift = torch.zeros_like(self.vectors)
        self.window = torch.zeros_like(self.vectors)


class Chain:
    """The sampler's state, and the running mean of its predictions.

    Each side has one more node than ``size`` says. Having no ratings, it follows the prior, and
    so stands for anyone unknown.
    """

    def __init__(
        self,
        edge_index: Tensor,
        rating: Tensor,
        size: tuple[int, int],
        neighbours: Sequence[Neighbours],
        rng: torch.Generator,
        *,
        factors: int,
        biases: bool,
        full_covariance: bool,
        pattern_rank: int,
        rank: int,
        sweeps: int,
    ) -> None:
        self.rng, self.biases, self.sweeps, self.done = rng, int(biases), sweeps, 0
        self.mean = float(rating.double().mean())
        self.spread = float(rating.double().std(correction=0))
        values = (rating - self.mean) / (self.spread or 1.0)
        to_items = Adjacency(edge_index, (size[0] + 1, size[1] + 1))
        self.users, self.items = (
            _Side(
                ratings,
                values,
                Prior(ratings, self.biases, factors, full_covariance, pattern_rank, rng),
                noise_shape,
            )
            for ratings, noise_shape in (
                (to_items.flipped, _USER_NOISE_SHAPE),
                (to_items, _ITEM_NOISE_SHAPE),
            )
        )
        user_degree, item_degree = to_items.flipped.degree, to_items.degree
        neighbours = [each for each in neighbours if each.edge_index.numel()]
        self.social = SocialPrior(neighbours, user_degree, self.biases) if neighbours else None
        self.noise_precision = values.new_tensor(1.5)
        self.sketch = ProductSketch(rank, user_degree + 1, item_degree + 1)
        self.bias_sums = [torch.zeros_like(user_degree), torch.zeros_like(item_degree)]

    def sweep(self) -> None:
        """Draw everything once."""
        if self.social is not None and self.done % _SOCIAL_EVERY == 1:
            self._lean_on_neighbours(self.social)
        means = [self._draw(self.users, self.items), self._draw(self.items, self.users)]
        self.done += 1
        kept = self.sweeps - int(_BURN_IN * self.sweeps)
        window = min(_WINDOW, kept)
        if self.sweeps - self.done < kept - kept % window:
            # Conditional means carry less noise than draws.
            self.users.window += means[0] / window
            self.items.window += means[1] / window
            if (self.sweeps - self.done) % window == 0:
                self._close_window()

    def state_dict(self) -> list[object]:
        return [getattr(*each) for each in self._changing()]

    def load_state_dict(self, saved: list[object]) -> None:
        for (holder, name), value in zip(self._changing(), saved, strict=True):
            setattr(holder, name, value)

    def _changing(self) -> list[tuple[object, str]]:
        """All that sweeps change, as holders and attribute names."""
        changing: list[tuple[object, str]] = [
            (self, "done noise_precision bias_sums"),
            (self.sketch, "count parts"),
        ]
        for side in self.users, self.items:
            changing += [
                (side, "vectors reliability shift window"),
                (side.prior, "slopes precision shrinkage"),
            ]
        return [(holder, name) for holder, names in changing for name in names.split()]

    def average(self) -> tuple[Tensor, Tensor, Tensor]:
        """User and item vectors whose product is the mean prediction, on the ratings' scale.

        The third result is each user's prediction for an unknown item.
        """
        if not self.sketch.count:  # stopped during the burn-in
            for side in self.users, self.items:
                side.window.copy_(side.vectors)
            self._close_window()
        user, item = self.sketch.factors()
        user_bias, item_bias = (self.spread * total / self.sketch.count for total in self.bias_sums)
        item, unknown_item = self.spread * item, self.mean + user_bias + item_bias[-1]
        user_columns = [self.mean + user_bias, torch.ones_like(user_bias)]
        item_columns = [torch.ones_like(item_bias), item_bias]
        if user.shape[1]:
            unknown_item += user @ item[-1] + affinity(self.users.ratings, item, user)
            user_columns += [coldness(user, self.users.ratings.degree), user]
            item_columns += [affinity(self.items.ratings, user, item), item]
        return torch.column_stack(user_columns), torch.column_stack(item_columns), unknown_item

    def _draw(self, side: _Side, other: _Side) -> Tensor:
        centre = side.prior.update(side.vectors - side.shift) + side.shift
        noise = normal(self.rng, *centre.shape) * side.prior.rated
        solution = self._solve(side, other, side.prior.precision, centre, noise)
        side.vectors = solution.draw
        side.reliability = gamma(
            self.rng,
            side.noise_shape + side.ratings.degree / 2,
            side.noise_shape + self.noise_precision * solution.error / 2,
        )
        error = side.reliability @ solution.error
        self.noise_precision = gamma(self.rng, 10 + len(side.values) / 2, 5 + error / 2)
        return solution.mean

    def _solve(
        self, side: _Side, other: _Side, precision: Tensor, centre: Tensor, noise: Tensor | None
    ) -> Solution:
        design = other.vectors.clone()
        design[:, : self.biases] = 1
        return solve_rows(
            side.ratings.rows,
            side.values,
            design,
            precision,
            centre=centre,
            offset=other.vectors[:, 0] if self.biases else None,
            row_weight=self.noise_precision * side.reliability,
            column_weight=other.reliability,
            noise=noise,
        )

    def _lean_on_neighbours(self, social: SocialPrior) -> None:
        prior = self.users.prior
        plain = prior.plain_mean()
        deviation = (self.users.vectors - plain) * prior.rated
        covariance = deviation.T @ deviation / prior.count + 0.1 * prior.variance.diag()
        precision = torch.linalg.inv_ex(covariance).inverse
        evidence = self._solve(self.users, self.items, precision, plain, None).mean - plain
        self.users.shift = social(evidence, deviation, precision)

    def _close_window(self) -> None:
        sides = (self.users, self.items)
        self.sketch.add(*(side.window[:, self.biases :] for side in sides))
        for total, side in zip(self.bias_sums, sides, strict=True):
            total += side.window[:, : self.biases].sum(1)
            side.window.zero_()
