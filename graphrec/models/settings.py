"""Groups of settings that many models share. A model takes one with ``settings=``."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

Share = Annotated[float, Field(ge=0, lt=1)]
Widths = Annotated[tuple[PositiveInt, ...], Field(min_length=1)]

# The settings of a model that scores by bare dot products and takes plain steps, as published.
PLAIN_DOT: dict[str, Any] = {
    "temperature": None,
    "popularity_weight": 0.0,
    "max_steps": None,
    "network_rate": 1.0,
    "averaging": 0.0,
}


class Descent:
    """Gradient descent, with early stopping on validation data.

    Args:
        method: ``"adam"`` or ``"adagrad"``.
        learning_rate: The step size.
        network_rate: The share of that step which the weights of layers take. A dense layer that
            all nodes share needs smaller steps than one node's embedding.
        batch_size: The interactions in one step.
        max_steps: The most steps in an epoch, beyond which batches grow. Where a step touches
            every node, this keeps an epoch linear in the data.
        weight_decay: The decay of embeddings and hidden layers: AdamW's, or with Adagrad an L2
            penalty.
        averaging: The weights that are validated and kept are a running mean of those being
            descended, which carries this share over each step. That removes the steps' noise.
        patience: The epochs without a better validation figure after which training stops.
    """

    epochs: PositiveInt = 200
    method: Literal["adam", "adagrad"] = "adam"
    learning_rate: PositiveFloat = 0.01
    network_rate: PositiveFloat = 1.0
    batch_size: PositiveInt = 1024
    max_steps: PositiveInt | None = None
    weight_decay: NonNegativeFloat = 0.0
    averaging: Share = 0.0
    patience: PositiveInt = 5


class Ranking(Descent):
    """Learning to score a user's likes above sampled negatives.

    Args:
        objective: ``"bpr"``, ``"logistic"``, ``"softmax"`` or ``"hinge"``.
        negatives: How many other items each like is set against. They are drawn anew each time,
            and are never among the user's training likes.
    """

    objective: Literal["bpr", "logistic", "softmax", "hinge"] = "softmax"
    negatives: PositiveInt = 1


class Embeddings(Ranking):
    """Ranking by a vector for each user and item.

    Args:
        factors: The length of an embedding.
        temperature: Score by cosine over this. ``"auto"`` derives it from the entropy of the items'
            popularity, and ``None`` scores by dot product.
        popularity_weight: Add this times the log of an item's likes to its score.
        popularity_scale: After training, that weight is multiplied by this. By default it is chosen
            on validation data, and without any it is 1.
        shared_negatives: Under the softmax objective, a batch shares this many negatives, drawn
            by popularity and corrected for it. With no more items than this, it uses them all.
            ``None`` draws ``negatives`` for each like instead.
        regularization: The weight of half the squared norms of each like's own embeddings.
        initial_scale: The standard deviation of the first embeddings.
    """

    factors: PositiveInt = 64
    temperature: PositiveFloat | Literal["auto"] | None = "auto"
    popularity_weight: NonNegativeFloat = 0.7
    popularity_scale: NonNegativeFloat | None = None
    shared_negatives: PositiveInt | None = 256
    regularization: NonNegativeFloat = 0.0
    initial_scale: PositiveFloat = 0.1
    learning_rate = 0.04
    patience = 10
    max_steps = 12


class Propagation(Embeddings):
    """Embeddings that are passed along the likes, over the whole graph or a sampled part of it.

    Args:
        layers: The steps of propagation.
        edge_dropout: The share of the likes that carry no message in a training step.
        sample_from: The number of likes from which a step reads only a sampled neighbourhood.
        fanouts: The edges drawn into a node at each hop. The last serves any further hop.
    """

    layers: Annotated[int, Field(ge=0)] = 3
    edge_dropout: Share = 0.0
    sample_from: PositiveInt = 16_000_000
    fanouts: Widths = (8, 2, 1)


class MatrixCompletion(Propagation):
    """The encoder and decoder of graph convolutional matrix completion.

    Args:
        linear: A node is its own embedding plus what it receives in ``layers`` steps. Otherwise
            it is what it receives in one, through a ReLU and a dense layer, as published, and
            ``regularization`` weighs every weight.
        hidden: The width of each level's channel in the published encoder.
        ordinal: Whether a level's weights are the sum of its own and all lower levels'.
        bases: The decoder's number of shared matrices.
        hide_targets: Whether the edges being predicted carry no message. ``None`` hides them
            for ratings alone, where a message would give the answer away.
        node_dropout: The share of the nodes that send nothing.
        dropout: The share of features dropped before the published encoder's dense layer.
        shrinkage: For ratings, the weight of each node's squared norms against the summed loss.
    """

    layers: PositiveInt = 3
    linear: bool = True
    hidden: PositiveInt = 100
    ordinal: bool = True
    bases: PositiveInt = 2
    hide_targets: bool | None = True
    node_dropout: Share = 0.0
    dropout: Share = 0.0
    shrinkage: NonNegativeFloat = 12.0
    edge_dropout = 0.3
    network_rate = 0.25
    averaging = 0.98
    patience = 5


class Walks:
    """Finding each user's similar friends by random walks and skip-gram.

    Args:
        walks: Walks from each user (rho).
        walk_length: Users in a walk (l).
        walk_width: The width of skip-gram's vectors (d).
        friends: Similar friends of each user (K).
        like_above: The rating above which an item bridges to its other fans (sigma). By default
            the mean rating does.
        exact: Whether to build the whole co-rating network and compare all pairs of users,
            at quadratic cost.
    """

    walks: PositiveInt = 8
    walk_length: PositiveInt = 20
    walk_width: PositiveInt = 16
    friends: PositiveInt = 25
    like_above: float | None = None
    exact: bool = False


class CoRatingWalks(Walks):
    """ARMF's walks, over co-ratings and trust.

    Args:
        sampler: ``"vdwalk"``, or ``"deepwalk"`` for the ablation.
        min_shared: Shared items that make two users co-raters (delta).
    """

    sampler: Literal["vdwalk", "deepwalk"] = "vdwalk"
    min_shared: PositiveInt = 2
