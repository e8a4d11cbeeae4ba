import torch
from pydantic import PositiveInt
from torch import nn
from torch_geometric.data import HeteroData

from graphrec.data import TRUSTS, Sizes
from graphrec.models.base import Model
from graphrec.models.objectives import State
from graphrec.models.settings import PLAIN_DOT, Propagation
from graphrec.nn import (
    CosineDecoder,
    LightConv,
    MemoryAttentionConv,
    NodeEmbeddings,
    attend_to_friends,
    views,
)
from graphrec.ops import Rows
from graphrec.serving.profiles import Profiles


class SAMN(Model, settings=Propagation):
    r"""The social attentional memory network (Chen et al., 2019), with its item biases.

    Each friend passes through a memory, and attention adds them to the user
    (:class:`MemoryAttentionConv`):

    .. math:: s_{ui} = (p_u + \sum_v \alpha_{uv} f_v)^\top q_i + b_i

    Args:
        own_embedding: With ``layers``, whether a user has an embedding beside what they liked.
        slices: The size of the memory.

    Shapes: a graph in; ``"user"`` and ``"item"`` out, each ``[seeds, factors + 1]``.
    """

    uses = (TRUSTS,)
    batch_by = "user"
    published = PLAIN_DOT | {
        "factors": 128,
        "objective": "bpr",
        "regularization": 0.01,
        "initial_scale": 0.06,
        "method": "adagrad",
        "learning_rate": 0.05,
        "batch_size": 256,
    }

    own_embedding: bool = True
    slices: PositiveInt = 8
    layers = 0
    network_rate = 0.1

    def build(self, sizes: Sizes) -> None:
        self.inputs = NodeEmbeddings(sizes.users, sizes.items, self.factors, self.initial_scale)
        self.smooth = LightConv(self.layers)
        self.social = MemoryAttentionConv(self.factors, self.slices)
        self.bias = nn.Parameter(torch.zeros(sizes.items))
        self.decoder = CosineDecoder(self.temperature, self.popularity_weight)

    def forward(self, graph: HeteroData) -> State:
        x = self.inputs(graph, with_users=self.own_embedding or not self.layers)
        if self.layers:
            x = self.smooth(x, views.normalized_likes(graph), normalize=False)
        user, item = views.seed_rows(graph, x)
        social = attend_to_friends(self.social, x, user, views.friends(graph))
        bias = self.bias[views.seed_ids(graph, "item")]
        return self.decoder(graph, social, item, bias) | {"friend": user}

    def fold_in(self, state: State, profiles: Profiles) -> State:
        """A newcomer's vector comes from their items, and then attends to their friends."""
        friends = Rows.of(profiles.friends, state["user"].device)
        user = attend_to_friends(self.social, state["friend"], state["user"], friends)
        return {"user": self.decoder.user_state(user)}
