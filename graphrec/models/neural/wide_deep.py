from torch import Tensor
from torch.nn.functional import pad

from graphrec.models.neural.ncf import NCF
from graphrec.models.objectives import State


class WideDeep(NCF):
    """Wide & Deep (Cheng et al., 2016). With ids alone, the wide part is two biases.

    .. math:: s_{ui} = b_u + b_i + MLP([p_u ; q_i])

    Shapes: as for :class:`NCF`, but ``"user"`` and ``"item"`` are ``[seeds, 2]``.
    """

    @property
    def shallow_width(self) -> int:
        return 1

    def shallow(self, user: Tensor, item: Tensor) -> State:
        user, item = user * self.output["product"], item * self.output["product"]
        return {"user": pad(user, (0, 1), value=1), "item": pad(item, (1, 0), value=1)}
