from typing import Any

import torch
from torch import Tensor, nn


class ListRanker(nn.Module):
    r"""Scores candidates from their features: a linear model beside one hidden layer.

    .. math:: s_i = w^\top x_i + v^\top \mathrm{relu}(W x_i + C c + b)

    The context :math:`c` is the same for a whole list, and lets the layer weigh the features
    differently for each user. It starts as the linear model. Loading a ``state_dict`` takes its
    sizes too.

    Args:
        inputs: The length of :math:`x`.
        context: The length of :math:`c`.
        hidden: The number of hidden units.

    Shapes:
        - input: ``x`` ``[lists, candidates, inputs]``, ``context`` ``[lists, context]``
        - output: ``[lists, candidates]``
    """

    def __init__(self, inputs: int, context: int, hidden: int) -> None:
        super().__init__()
        self.hidden = nn.Parameter(torch.empty(inputs, hidden))
        self.context = nn.Parameter(torch.empty(context + 1, hidden))  # its last row is b
        self.output = nn.Parameter(torch.empty(hidden))
        self.linear = nn.Parameter(torch.empty(inputs))
        self.reset_parameters()
        self.register_load_state_dict_pre_hook(take_sizes)

    def reset_parameters(self) -> None:
        nn.init.normal_(self.hidden, std=0.5 * max(len(self.hidden), 1) ** -0.5)
        for weight in self.context, self.output, self.linear:
            nn.init.zeros_(weight)

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        bias = context @ self.context[:-1] + self.context[-1]
        return (x @ self.hidden).add_(bias[:, None]).relu_() @ self.output + x @ self.linear

    @torch.no_grad()
    def rescale(
        self, mean: Tensor, scale: Tensor, context_mean: Tensor, context_scale: Tensor
    ) -> None:
        """Give the same lists from now on for ``(x - mean) / scale``, and the context likewise."""
        self.context[-1] += mean @ self.hidden + context_mean @ self.context[:-1]
        self.context[:-1] *= context_scale[:, None]
        self.hidden.mul_(scale[:, None])
        self.linear.mul_(scale)


def take_sizes(module: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """A hook for a module whose sizes follow from a graph that loading does not have."""
    for name, weight in (
        *module.named_parameters(recurse=False),
        *module.named_buffers(recurse=False),
    ):
        if prefix + name in state:
            weight.data = weight.new_empty(state[prefix + name].shape)
