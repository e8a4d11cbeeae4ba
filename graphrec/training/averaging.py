"""A running mean of a model's weights."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn


class RunningMean:
    """Between epochs the model holds the mean, and this holds the weights being descended."""

    def __init__(self, model: nn.Module, decay: float) -> None:
        self.decay, self.steps = decay, 0
        self.weights = list(model.parameters()) if decay else []
        self.others = [weight.data.clone() for weight in self.weights]

    def update(self, steps: int) -> None:
        self.steps += steps
        # A young mean forgets faster, or it would remember the random start for long.
        decay = min(self.decay, self.steps / (self.steps + 9)) ** steps
        for mean, weight in zip(self.others, self.weights, strict=True):
            mean.lerp_(weight.data, 1 - decay)

    @contextmanager
    def descending(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        for at, weight in enumerate(self.weights):
            weight.data, self.others[at] = self.others[at], weight.data
