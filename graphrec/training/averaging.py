"""A running mean of a model's weights."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn
from torch.optim.swa_utils import get_ema_multi_avg_fn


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
        if self.weights:
            get_ema_multi_avg_fn(decay)(self.others, self.weights, None)

    @contextmanager
    def descending(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        """Values and not tensors, because cuDNN keeps a recurrent layer's weights in one block."""
        for at, weight in enumerate(self.weights):
            other, self.others[at] = self.others[at], weight.data.clone()
            weight.data.copy_(other)
