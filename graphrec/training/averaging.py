"""A running mean of a model's weights."""

import torch
from torch import nn


class RunningMean:
    """Between epochs the model holds the mean, and this holds the weights being descended."""

    def __init__(self, model: nn.Module, decay: float) -> None:
        self.decay, self.steps = decay, 0
        self.weights = [weight.data for weight in model.parameters()] if decay else []
        self.others = [weight.clone() for weight in self.weights]

    def update(self) -> None:
        self.steps += 1
        # A young mean forgets faster, or it would remember the random start for long.
        decay = min(self.decay, self.steps / (self.steps + 9))
        for mean, weight in zip(self.others, self.weights, strict=True):
            mean.lerp_(weight, 1 - decay)

    @torch.no_grad()
    def swap(self) -> None:
        for at, weight in enumerate(self.weights):
            held = weight.clone()
            weight.copy_(self.others[at])
            self.others[at] = held
