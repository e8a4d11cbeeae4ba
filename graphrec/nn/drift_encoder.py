import torch
from torch import Tensor, nn


class DriftEncoder(nn.Module):
    r"""An LSTM over a node's recent bins, which attends over its long-term factors :math:`U`.

    .. math::
        c_t = K\, softmax(\tanh(W h_{t-1} + b) * U) * U, \quad
        h_t = LSTM(h_{t-1}, [\tau_t ; c_t])

    The softmax runs over the :math:`K` factors. Without them there is no :math:`c_t`, as in RRN
    (Wu et al., 2017, "Recurrent Recommender Networks").

    Args:
        width: The width of each time bin's input :math:`\tau_t`.
        hidden: The width of the LSTM's state.
        factors: The number of long-term factors, :math:`K`, or 0 for no attention.

    Shapes:
        - input: ``bins`` ``[nodes, steps, width]``, ``long_term`` ``[nodes, factors]``
        - output: the last state, ``[nodes, hidden]``
    """

    def __init__(self, width: int, hidden: int, factors: int = 0) -> None:
        super().__init__()
        self.cell = nn.LSTMCell(width + factors, hidden)
        self.attention = nn.Linear(hidden, factors) if factors else None

    def reset_parameters(self) -> None:
        self.cell.reset_parameters()
        if self.attention is not None:
            self.attention.reset_parameters()

    def forward(self, bins: Tensor, long_term: Tensor) -> Tensor:
        state = memory = bins.new_zeros(len(bins), self.cell.hidden_size)
        for step in bins.unbind(1):
            if self.attention is not None:
                shares = (self.attention(state).tanh() * long_term).softmax(1)
                step = torch.cat([step, long_term.shape[1] * shares * long_term], 1)
            state, memory = self.cell(step, (state, memory))
        return state
