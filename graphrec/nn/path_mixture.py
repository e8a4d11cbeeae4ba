import torch
from torch import Tensor, nn

from graphrec.nn.list_ranker import take_sizes


class PathMixture(nn.Module):
    r"""A first stage that costs one addition for each message.

    .. math:: s_i = \gamma \log \big( e^{b^\top f_i} \textstyle\sum_p w_p\, x_{ip} \big)

    :math:`x_{ip} \in [0, 1]` is what path :math:`p` brings to item :math:`i`, the weights
    :math:`w` are positive and sum to 1, and :math:`f_i` are the item's own features. Loading a
    ``state_dict`` takes its sizes too.

    Args:
        paths: The length of :math:`x`.
        features: The length of :math:`f`.

    Shapes:
        - input: ``x`` ``[..., paths]``, ``features`` ``[..., features]``
        - output: ``[...]``
    """

    def __init__(self, paths: int, features: int) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(paths))
        self.prior = nn.Parameter(torch.zeros(features))
        self.sharpness = nn.Parameter(torch.ones(()))
        self.register_load_state_dict_pre_hook(take_sizes)

    @property
    def weights(self) -> Tensor:
        return self.logits.softmax(0)

    def forward(self, x: Tensor, features: Tensor) -> Tensor:
        return self.sharpness * (((x * self.weights).sum(-1) + 1e-4).log() + features @ self.prior)
