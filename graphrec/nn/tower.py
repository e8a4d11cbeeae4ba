from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn


class Tower(nn.Module):
    r"""A multi-layer perceptron, each layer optionally followed by MAMF's softmax gate.

    .. math:: m = relu(B x + b), \quad x' = d\; softmax((C m + c) / \sqrt d) * m

    Args:
        width: The width of the input.
        widths: The width :math:`d` of each layer.
        gate: ``None`` gives :math:`x' = m`, and ``"scaled"`` the formula. ``"literal"`` leaves out
            the factor :math:`d`, so that each layer shrinks its input by its width.

    Shapes:
        - input: ``[..., width]``
        - output: ``[..., widths[-1]]``; with a gate twice as wide, the last :math:`x'` and then
          the last :math:`m`
    """

    def __init__(
        self, width: int, widths: Sequence[int], gate: Literal["scaled", "literal"] | None = None
    ) -> None:
        super().__init__()
        self.gate = gate
        self.dense = nn.ModuleList(nn.Linear(*step) for step in pairwise((width, *widths)))
        self.gates = nn.ModuleList(nn.Linear(each, each) for each in widths if gate)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)

    def forward(self, x: Tensor) -> Tensor:
        for at, dense in enumerate(self.dense):
            x = plain = dense(x).relu()
            if self.gate:
                width = x.shape[-1]
                shares = (self.gates[at](x) / width**0.5).softmax(-1)
                x = shares * (width * x if self.gate == "scaled" else x)
        return torch.cat([x, plain], -1) if self.gate else x
