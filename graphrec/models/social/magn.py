from typing import Literal

import torch
from pydantic import PositiveInt
from torch_geometric.data import HeteroData

from graphrec.data import TRUSTS, Sizes, Task
from graphrec.models.base import Model
from graphrec.models.objectives import State
from graphrec.models.settings import PLAIN_DOT, Propagation
from graphrec.models.unread import Unread
from graphrec.nn import (
    CosineDecoder,
    GatedAttentionConv,
    LightConv,
    NodeEmbeddings,
    attend_to_friends,
    views,
)
from graphrec.ops import Rows
from graphrec.serving.profiles import Profiles


class MAGN(Model, settings=Propagation):
    r"""Social recommendation with gates and multi-head attention over friends (Qiu et al.).

    A user :math:`u` and each friend :math:`v` whom they trust pass through a pair gate and a small
    memory, which give the part :math:`f_v` of the friend's taste that concerns the user. Attention
    sums those, and an output gate mixes the sum with the user (:class:`GatedAttentionConv`):

    .. math::
        T = MultiHead(u, f, f), \quad u' = G * u + (1 - G) * T, \quad s_{ui} = u'^\top q_i

    ``MAGN.paper()`` feeds the layer plain embeddings and descends BPR with Adagrad. ``MAGN()``
    first smooths them over the likes, and descends a softmax over cosines.

    Args:
        own_embedding: Whether a user has an embedding. Without one they are only what they liked,
            cannot learn their training likes by heart, and so have a use for friends.
        heads: The attention's heads. They must divide ``factors``.
        slices: The size of the memory.
        attention: ``"user"``, or for the ablations ``"none"`` and ``"self"``.
        pair_gate: ``"tanh"`` or ``"sigmoid"``.

    Shapes: a graph in; ``"user"`` and ``"item"`` out, each ``[seeds, factors + 1]``.
    """

    uses = (TRUSTS,)
    batch_by = "user"  # so that an epoch visits each trust edge once
    published = PLAIN_DOT | {
        "layers": 0,
        "factors": 256,
        "heads": 8,
        "objective": "bpr",
        "regularization": 0.01,
        "method": "adagrad",
        "learning_rate": 0.05,
        "network_rate": 0.02,  # at the embeddings' rate, Adagrad's first steps blow the layer up
        "batch_size": 256,
        "patience": 25,
    }

    own_embedding: bool = False
    heads: PositiveInt = 4
    slices: PositiveInt = 8
    attention: Literal["user", "none", "self"] = "user"
    pair_gate: Literal["tanh", "sigmoid"] = "tanh"
    factors = 128
    layers = 2
    edge_dropout = 0.6
    popularity_weight = 0.5
    shared_negatives = 1024
    network_rate = 0.25
    averaging = 0.98

    def unread(self, task: Task | None) -> Unread:
        yield from super().unread(task)
        if self.attention == "none":
            yield "heads", "with attention='none'"

    def build(self, sizes: Sizes) -> None:
        self.inputs = NodeEmbeddings(sizes.users, sizes.items, self.factors, self.initial_scale)
        self.smooth = LightConv(self.layers)
        self.social = GatedAttentionConv(
            self.factors, self.heads, self.slices, self.attention, self.pair_gate
        )
        self.decoder = CosineDecoder(self.temperature, self.popularity_weight)

    def forward(self, graph: HeteroData) -> State:
        x = self.inputs(graph, with_users=self.own_embedding or not self.layers)
        if self.layers:
            x = self.smooth(x, views.normalized_likes(graph), normalize=False)
        user, item = views.seed_rows(graph, x)
        state = self.decoder(
            graph, attend_to_friends(self.social, x, user, views.friends(graph)), item
        )
        return state | {"friend": user}  # what a newcomer who trusts this user attends to

    def fold_in(self, state: State, profiles: Profiles) -> State:
        """A newcomer's vector comes from their items, and then attends to their friends."""
        friends = Rows(*(torch.from_numpy(x).to(state["user"].device) for x in profiles.friends))
        user = attend_to_friends(self.social, state["friend"], state["user"], friends)
        return {"user": self.decoder.user_state(user)}
