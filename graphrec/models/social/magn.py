from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import embedding, normalize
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
from graphrec.nn.functional import leaning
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
    first smooths them over the likes, and descends a softmax over cosines. Its output gate follows
    the user's number of likes :math:`n`, since a learnt one shuts once those are known by heart:

    .. math:: u' = \hat u + w \sqrt{5 / (5 + n)}\; \hat T

    Args:
        learnt_gate: Whether the output gate is the published one.
        friend_weight: The :math:`w` of the trained model; in training it is 1. By default it is
            chosen on validation data, and without any it stays 1.
        own_embedding: Whether a user has an embedding, or is only what they liked.
        friends: The most friends whom a user attends to in a training step, drawn anew each time.
            ``None`` takes them all, as serving does.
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
        "learnt_gate": True,
        "friends": None,
        "factors": 256,
        "heads": 8,
        "objective": "bpr",
        "regularization": 0.01,
        "method": "adagrad",
        "learning_rate": 0.05,
        "network_rate": 0.02,  # at the embeddings' rate, Adagrad's first steps blow the layer up
        "batch_size": 256,
        "epochs": 200,
        "patience": 25,
    }

    learnt_gate: bool = False
    friend_weight: NonNegativeFloat | None = None
    own_embedding: bool = True
    friends: PositiveInt | None = 16
    heads: PositiveInt = 4
    slices: PositiveInt = 8
    attention: Literal["user", "none", "self"] = "user"
    pair_gate: Literal["tanh", "sigmoid"] = "tanh"
    factors = 128
    layers = 2
    edge_dropout = 0.5
    popularity_weight = 0.6
    shared_negatives = 2048
    learning_rate = 0.08
    network_rate = 0.001
    averaging = 0.98
    epochs = 36

    def late_choices(self) -> Mapping[str, Sequence[Any]]:
        is_open = self.friend_weight is None and not self.learnt_gate
        own = {"friend_weight": [0.0, 0.3, 0.6, 1.0, 1.5, 2.2, 3.3]} if is_open else {}
        return {**own, **super().late_choices()}

    def unread(self, task: Task | None) -> Unread:
        yield from super().unread(task)
        if self.learnt_gate:
            yield "friend_weight", "with learnt_gate=True"
        if self.attention == "none":
            yield "heads", "with attention='none'"

    def build(self, sizes: Sizes) -> None:
        self.inputs = NodeEmbeddings(sizes.users, sizes.items, self.factors, self.initial_scale)
        self.smooth = LightConv(self.layers)
        self.social = GatedAttentionConv(
            self.factors, self.heads, self.slices, self.attention, self.pair_gate, self.learnt_gate
        )
        self.decoder = CosineDecoder(self.temperature, self.popularity_weight)

    def forward(self, graph: HeteroData) -> State:
        x = self.inputs(graph, with_users=self.own_embedding or not self.layers)
        if self.layers:
            x = self.smooth(x, views.normalized_likes(graph), normalize=False)
        user, item = views.seed_rows(graph, x)
        everyone = x[: graph["user"].num_nodes]
        if not self.learnt_gate:  # a user with no like has no taste of their own
            everyone = normalize(everyone) * (views.user_degree(graph) > 0)[:, None]
            user = embedding(views.seeds(graph, "user"), everyone)
        friends = views.friends(graph, most=self.friends if self.training else None)
        likes = views.user_degree(graph)[views.seeds(graph, "user")]
        state = self.decoder(graph, self._socialized(everyone, user, friends, likes), item)
        return state | {"friend": user}  # what a newcomer who trusts this user attends to

    def fold_in(self, state: State, profiles: Profiles) -> State:
        """A newcomer's vector comes from their items, and then attends to their friends."""
        user, likes = state["user"], state["user"].new_tensor(profiles.items.lengths)
        friends = Rows.of(profiles.friends, user.device)
        user = self._socialized(state["friend"], user, friends, likes)
        return {"user": self.decoder.user_state(user)}

    def _socialized(self, everyone: Tensor, user: Tensor, friends: Rows, likes: Tensor) -> Tensor:
        if self.learnt_gate:
            return attend_to_friends(self.social, everyone, user, friends)
        user = normalize(user)
        weight = 1.0 if self.training else self.chosen("friend_weight")
        return leaning(user, attend_to_friends(self.social, everyone, user, friends), likes, weight)
