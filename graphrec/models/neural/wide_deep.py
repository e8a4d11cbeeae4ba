import torch
from torch import Tensor

from graphrec.models.neural.ncf import NCF


class WideDeep(NCF):
    r"""Wide & Deep (Cheng et al., 2016). With ids alone, the wide part is two biases.

    .. math:: s_{ui} = b_u + b_i + MLP([p_u ; q_i])
    """

    @property
    def shallow_width(self) -> int:
        return 1

    def shallow(self, user: Tensor, item: Tensor) -> tuple[Tensor, Tensor]:
        user, item = user * self.product_weight, item * self.product_weight
        return (
            torch.cat([user, torch.ones_like(user)], -1),
            torch.cat([torch.ones_like(item), item], -1),
        )
