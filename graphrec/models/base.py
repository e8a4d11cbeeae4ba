"""The interface between a model and the rest of graphrec."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, Self, cast, dataclass_transform, get_type_hints

import pydantic
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import embedding
from torch_geometric.data import HeteroData
from torch_geometric.transforms import BaseTransform

from graphrec.data import EdgeType, Sizes, Task
from graphrec.errors import InputError
from graphrec.models.fallback import Fallback, biases, popularity
from graphrec.models.profiles import Profiles
from graphrec.models.stand_in import guess_users, learn_users

State = dict[str, Tensor]
Share = Annotated[float, Field(ge=0, lt=1)]

_SCORES_AT_ONCE = 1 << 22


@dataclass_transform(kw_only_default=True, eq_default=False)
class _Settings(nn.Module):
    """Turns a subclass's annotated attributes into checked keyword arguments."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(cls, init="__init__" not in vars(cls), kw_only=True, eq=False, repr=False)

    def __post_init__(self) -> None:
        super().__init__()
        cls: type = type(self)
        for name, value in self.settings.items():
            try:
                setattr(self, name, _checker(cls, name).validate_python(value))
            except pydantic.ValidationError as error:
                problem = error.errors()[0]["msg"].replace("Input should", "must")
                raise InputError(f"{cls.__name__}: {name} {problem}, not {value!r}") from None

    @property
    def settings(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: getattr(self, name) for name in _parameters(cast(type, type(self)))}

    def with_settings(self, **changes: Any) -> Self:
        """A new, untrained model like this one."""
        if unknown := changes.keys() - self.settings.keys():
            raise InputError(
                f"{type(self).__name__} has no setting {unknown.pop()!r}; it has "
                f"{', '.join(self.settings)}"
            )
        return type(self)(**self.settings | changes)

    def __repr__(self) -> str:
        defaults = _parameters(cast(type, type(self)))
        changed = (f"{k}={v!r}" for k, v in self.settings.items() if v != defaults[k].default)
        return f"{type(self).__name__}({', '.join(changed)})"


@cache
def _parameters(cls: type) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(cls).parameters


@cache
def _checker(cls: type, name: str) -> pydantic.TypeAdapter:
    hint = get_type_hints(cls, include_extras=True).get(name, Any)
    return pydantic.TypeAdapter(hint, config=pydantic.ConfigDict(allow_inf_nan=False))


class Model(_Settings):
    """A recommender's mathematics: no loop over epochs, no files and no raw ids.

    Settings are annotated class attributes, as in a dataclass. :func:`graphrec.fit` copies the
    model, applies its :meth:`transforms` to the training graph, calls :meth:`build` and
    :meth:`prepare`, and then :meth:`sweep` once an epoch (or, for a :class:`GradientModel`,
    ``loss`` once a batch). What :meth:`encode` then returns is all that scoring may read beside
    the model's own weights.

    Args:
        epochs: The number of epochs, or the most of them for a model that stops early.
    """

    tasks: ClassVar[tuple[Task, ...]] = ("ranking",)  # the first is the default
    needs: ClassVar[tuple[EdgeType, ...]] = ()  # side edges that it cannot do without
    uses: ClassVar[tuple[EdgeType, ...]] = ()  # side edges that it reads if they are there
    needs_time: ClassVar[bool] = False
    pair_cost: ClassVar[int] = 40  # the time to score a pair, in dot products
    per_user: ClassVar[tuple[str, ...]] = ("user",)  # the parts of the state with a row a user
    per_item: ClassVar[tuple[str, ...]] = ("item",)
    published: ClassVar[Mapping[str, Any]] = {}  # the settings of paper()

    epochs: PositiveInt = 1

    @classmethod
    def paper(cls, **settings: Any) -> Self:
        """The model as published, with any ``settings`` changed."""
        return cls().with_settings(**{**cls.published, **settings})

    @property
    def patience(self) -> int | None:
        """How many epochs to wait for a better validation figure; ``None`` runs them all."""
        return None

    @property
    def device(self) -> torch.device:
        return next(iter([*self.parameters(), *self.buffers()]), torch.empty(0)).device

    def choices(self) -> Mapping[str, Sequence[Any]]:
        """Settings for ``fit`` to choose on validation data, each with its values in order."""
        return {}

    def search_space(self) -> Mapping[str, Sequence[Any]]:
        """The values that :func:`graphrec.tune` tries for each setting."""
        return self.choices()

    def around(self, *names: str) -> dict[str, Sequence[Any]]:
        """For a search space: each of these settings, from a quarter to four times its value."""
        values = {name: self.settings[name] for name in names if self.settings.get(name)}
        return {
            name: sorted({type(value)(value * step) for step in (0.25, 0.5, 1, 2, 4)} - {0})
            for name, value in values.items()
        }

    def transforms(self) -> list[BaseTransform]:
        """What to apply to the training graph."""
        return []

    def bytes_needed(self, sizes: Sizes, events: int) -> float:
        """Roughly the bytes that training takes: a dozen copies of a table, and sorted edges."""
        return 48 * self.settings.get("factors", 1) * sum(sizes[:3]) + 120 * events

    def allocate(self, sizes: Sizes, task: Task) -> None:
        """Record ``sizes`` and ``task``, and :meth:`build`."""
        self.sizes, self.task = sizes, task
        self.build(sizes)

    def build(self, sizes: Sizes) -> None:
        """Make the parameters and buffers. Loading a model file calls this too."""

    def prepare(self, graph: HeteroData) -> None:
        """Derive what stays fixed during training, such as an ``Adjacency``."""

    def sweep(self, graph: HeteroData, rng: torch.Generator) -> None:
        """One epoch of a model that is solved or sampled."""

    def carried(self) -> list[tuple[object, str]]:
        """What a sweep hands to the next beside the weights, as holders and attribute names."""
        return []

    def settle(self) -> None:
        """Called once after the last sweep, however early that came."""

    def encode(self, graph: HeteroData) -> State:
        """The node states that scoring needs. They are computed once and saved with the model."""
        return {}

    def score(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        """``[users, items]`` scores. Define this, or :meth:`score_pairs`, or both."""
        return self.score_pairs(state, *torch.broadcast_tensors(users[:, None], items))

    def score_pairs(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        """The score of each user for the item in the same place; the two shapes broadcast."""
        if type(self).score is Model.score:
            raise NotImplementedError("a model must define score or score_pairs")
        users, items = torch.broadcast_tensors(users, items)
        step = max(256, _SCORES_AT_ONCE // self.sizes.items)
        scores = []
        for pair in zip(users.flatten().split(step), items.flatten().split(step), strict=True):
            (some_users, row), (some_items, column) = (e.unique(return_inverse=True) for e in pair)
            scores.append(self.score(state, some_users, some_items)[row, column])
        return torch.cat(scores).view(users.shape)

    def tile_shape(self) -> tuple[int, int]:
        """The most users and items to give :meth:`score` at once when ranking."""
        return 64, 1024

    def factors_of(self, state: State) -> tuple[Tensor, Tensor] | None:
        """User and item vectors whose product is the score, if it is one. They rank fastest."""
        return None

    def vectors(self, state: State, kind: str) -> Tensor | None:
        """Vectors in which alike users, or alike items, point the same way; if there are any."""
        return state.get(kind)

    def stand_in(self, graph: HeteroData, state: State, profiles: Profiles) -> State:
        """What :meth:`users` needs, learnt once from the trained users. It is saved too."""
        if not (states := [state[name] for name in self.per_user if name in state]):
            return {}
        usual = biases(graph).by_item if self.task == "rating" else None
        return learn_users(profiles, states, self.vectors(state, "item"), usual, self.needs_time)

    def users(self, state: State, stand_in: State, profiles: Profiles) -> State:
        """The state in which user ``n`` is the n-th profile. No weight changes.

        A newcomer is such a user, and an explanation is the score with and without one edge.
        """
        if not (names := [name for name in self.per_user if name in state]):
            raise InputError(f"{type(self).__name__} must define users() to serve by edges alone")
        states = [state[name] for name in names]
        guess = guess_users(stand_in, profiles, states, self.vectors(state, "item"))
        widths = [part.shape[1] for part in states]
        return state | dict(zip(names, guess.split(widths, 1), strict=True))

    def fallback(self, graph: HeteroData, state: State) -> Fallback:
        """Scores for unknown users and items."""
        if self.task == "rating":
            return biases(graph)
        return popularity(graph, lambda users, items: self.score(state, users, items))


class DotProductModel(Model):
    """A model whose :meth:`encode` gives ``"user"`` and ``"item"`` vectors to multiply."""

    pair_cost: ClassVar[int] = 1

    def score(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        return embedding(users, state["user"]) @ embedding(items, state["item"]).T

    def score_pairs(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        # The gradient of embedding is faster than that of indexing.
        return (embedding(users, state["user"]) * embedding(items, state["item"])).sum(-1)

    def factors_of(self, state: State) -> tuple[Tensor, Tensor] | None:
        return state["user"], state["item"]
