"""The interface between a model and the rest of graphrec."""

import inspect
from collections.abc import Mapping, Sequence
from copy import copy
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Self, get_origin

import pydantic
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding
from torch_geometric.data import HeteroData

from graphrec.data import RATES, EdgeType, Sizes, Task
from graphrec.errors import InputError
from graphrec.models.export import as_factors, as_network
from graphrec.models.objectives import Batch, State, usual_loss
from graphrec.models.unread import Unread, in_groups
from graphrec.nn import views
from graphrec.nn.decoders import usual_temperature
from graphrec.serving import Scorer


class Model(nn.Module):
    """A recommender's mathematics: no loop over epochs, no files and no raw ids.

    A new model defines :meth:`build` and :meth:`forward`. Its settings are annotated class
    attributes, and ``class Mine(Model, settings=Embeddings)`` adds a shared group of them. It is an
    ordinary module: ``model(graph)`` builds it on the first call and gives the node states.

    Args:
        epochs: The number of epochs, or the most of them for a model that stops early.
    """

    tasks: ClassVar[tuple[Task, ...]] = ("ranking",)  # the first is the default
    needs: ClassVar[tuple[EdgeType, ...]] = ()  # side edges that it cannot do without
    uses: ClassVar[tuple[EdgeType, ...]] = ()  # side edges that it reads if they are there
    uses_any: ClassVar[bool] = False  # whether it also reads dislikes, order, and any other edges
    needs_time: ClassVar[bool] = False
    published: ClassVar[Mapping[str, Any]] = {}  # the settings of paper()
    batch_by: ClassVar[str] = "edge"  # see graphrec.training.Batches

    epochs: int = 1

    def build(self, sizes: Sizes) -> None:
        """Make the layers and weights, for so many users, items, entities and relations."""

    def prepare(self, graph: HeteroData) -> None:
        """Derive from the training graph what stays fixed, such as sampled neighbours."""

    def forward(self, graph: HeteroData) -> State:
        """The states of the graph's seed nodes, by name; see :mod:`graphrec.nn.views`.

        ``"user"`` and any ``"user_..."`` have a row for each user, and likewise for items. They are
        computed once after training, and are all that :meth:`score` may read beside the weights.
        """
        raise NotImplementedError

    def score(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        """The score of each user for the item in the same place; the two shapes broadcast.

        By default it is the dot product of ``"user"`` and ``"item"``, which serves without torch.
        """
        # The gradient of embedding is faster than that of indexing.
        return (embedding(users, state["user"]) * embedding(items, state["item"])).sum(-1)

    def score_all(self, state: State, users: Tensor, items: Tensor) -> Tensor:
        """``[users, items]`` scores. Define it only where it can be quicker than :meth:`score`."""
        if self.is_dot_product:
            return embedding(users, state["user"]) @ embedding(items, state["item"]).T
        return self.score(state, users[:, None], items[None])

    def loss(self, graph: HeteroData, batch: Batch) -> Tensor:
        """A batch's mean loss: by default the ``objective`` for ranking, or the squared error."""
        return usual_loss(self, graph, batch)

    def sweep(self, graph: HeteroData, rng: torch.Generator) -> None:
        """One epoch of a model that is solved or sampled, and so has no ``learning_rate``."""

    def export(self, graph: HeteroData) -> Scorer:
        """What serves the trained model; see :mod:`graphrec.models.export`."""
        return (as_factors if self.is_dot_product else as_network)(self, graph)

    def unread(self, task: Task | None) -> Unread:
        """Yield the names of settings that have no effect, and when. Changing one is an error."""
        return in_groups(self, task)

    # The rest serves the callers of a model, and few models change it.

    hints: ClassVar[dict[str, Any]] = {"epochs": pydantic.PositiveInt}  # of all the settings
    groups: ClassVar[tuple[type, ...]] = ()
    __signature__: ClassVar[inspect.Signature]

    def __init_subclass__(cls, settings: type | None = None) -> None:
        super().__init_subclass__()
        groups = settings.__mro__[-2::-1] if settings else ()
        cls.groups, cls.hints = (*cls.groups, *groups), dict(cls.hints)
        for holder in *groups, cls:
            own = inspect.get_annotations(holder, eval_str=True)
            cls.hints |= {name: x for name, x in own.items() if ClassVar not in (x, get_origin(x))}
        for name in cls.hints.keys() & set(dir(settings)) - vars(cls).keys():
            setattr(cls, name, getattr(settings, name))
        cls.__signature__ = inspect.Signature(
            [
                inspect.Parameter(
                    name, inspect.Parameter.KEYWORD_ONLY, default=getattr(cls, name, None)
                )
                for name in cls.hints
            ]
        )

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        cls = type(self)
        if unknown := settings.keys() - cls.hints.keys():
            known = ", ".join(cls.hints)
            raise InputError(f"{cls.__name__} has no setting {unknown.pop()!r}; it has {known}")
        for name in cls.hints:
            value = settings.get(name, getattr(cls, name, None))
            try:
                setattr(self, name, _checker(cls, name).validate_python(value))  # type: ignore[arg-type]
            except pydantic.ValidationError as error:
                problem = error.errors()[0]["msg"].replace("Input should", "must")
                raise InputError(f"{cls.__name__}: {name} {problem}, not {value!r}") from None
        inherited = vars(self).pop("_inherited", {})
        self._asked = [x for x in self._changed() if (x, settings.get(x)) not in inherited.items()]
        self.require_read(None)

    if TYPE_CHECKING:  # the settings that groups bring

        def __getattr__(self, name: str) -> Any: ...

    def __call__(self, graph: HeteroData) -> State:
        if "sizes" not in vars(self):
            self.setup(graph)
        nodes = graph["user"].num_nodes, graph["item"].num_nodes
        if nodes != self.sizes[:2] and "n_id" not in graph["user"]:
            raise InputError(f"the model has {self.sizes[:2]} users and items, the graph {nodes}")
        if not self.training and (scale := getattr(self, "popularity_scale", None)) is not None:
            graph, popularity = copy(graph), views.log_popularity(graph)
            graph["item"].log_popularity = scale * popularity
        return super().__call__(graph)

    def __repr__(self) -> str:
        changed = (f"{name}={value!r}" for name, value in self._changed().items())
        return f"{type(self).__name__}({', '.join(changed)})"

    def _changed(self) -> dict[str, Any]:
        return {k: v for k, v in self.settings.items() if v != getattr(type(self), k, None)}

    @classmethod
    def paper(cls, **settings: Any) -> Self:
        """The model as published, with any ``settings`` changed."""
        return cls.inheriting(cls.published, **settings)

    @classmethod
    def inheriting(cls, inherited: Mapping[str, Any], /, **changes: Any) -> Self:
        """A model of which only the ``changes`` must have an effect."""
        model = cls.__new__(cls)
        vars(model)["_inherited"] = inherited
        cls.__init__(model, **{**inherited, **changes})
        return model

    @property
    def settings(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: getattr(self, name) for name in self.hints}

    @property
    def is_dot_product(self) -> bool:
        return type(self).score is Model.score

    @property
    def descends(self) -> bool:
        return "learning_rate" in self.hints

    @property
    def stops_early(self) -> bool:
        return self.descends

    def with_settings(self, **changes: Any) -> Self:
        """A new, untrained model like this one."""
        model = self.inheriting(self.settings, **changes)
        model._asked += [name for name in self._asked if name in model._changed()]
        return model

    def reads(self, setting: str, task: Task | None = None) -> bool:
        """Whether a setting has any effect, given the others."""
        return not any(setting in names.split() for names, _ in self.unread(task))

    def require_read(self, task: Task | None) -> None:
        """Refuse a changed setting that would have no effect."""
        for names, when in self.unread(task):
            for name in set(names.split()).intersection(self._asked):
                raise InputError(f"{type(self).__name__} does not read {name} {when}; leave it out")

    def setup(self, graph: HeteroData, task: Task | None = None) -> None:
        """:meth:`build` and :meth:`prepare` for a graph, on its device."""
        self.sizes, self.task = Sizes.of(graph), task or self.tasks[0]
        if self.settings.get("temperature") == "auto" and self.task == "ranking":
            vars(self)["temperature"] = usual_temperature(views.item_degree(graph))
        self.build(self.sizes)
        with torch.no_grad():
            self.to(graph[RATES].edge_index.device).prepare(graph)

    def choices(self) -> Mapping[str, Sequence[Any]]:
        """Settings for ``fit`` to choose on validation data, each with its values in order."""
        return {}

    def late_choices(self) -> Mapping[str, Sequence[Any]]:
        """The same, of settings that training does not read. ``None`` acts as the middle value."""
        is_open = self.settings.get("popularity_scale", 1) is None
        if is_open and self.reads("popularity_scale", getattr(self, "task", None)):
            return {"popularity_scale": [0.0, 0.25, 0.5, 0.75, 1.0, 1.25, 1.5, 1.75, 2.0]}
        return {}

    def chosen(self, setting: str) -> Any:
        """The value of one of the :meth:`late_choices`, or its middle one while it is open."""
        values = self.late_choices().get(setting, [getattr(self, setting)])
        return values[len(values) // 2]

    def search_space(self) -> dict[str, Sequence[Any]]:
        """The values that :func:`graphrec.tune` tries for each setting."""
        space = {**self.choices(), **self.around("factors", "learning_rate", "shrinkage")}
        if self.settings.get("temperature"):
            space["temperature"] = [0.08, 0.11, 0.15, 0.2, 0.3]
            space["popularity_weight"] = [0.0, 0.3, 0.5, 0.7, 1.0]
        elif "temperature" in self.hints:
            space["regularization"] = [0.0, 1e-4, 1e-3, 0.01, 0.03]
        if "edge_dropout" in self.hints:
            space |= {"layers": [1, 2, 3, 4], "edge_dropout": [0.0, 0.2, 0.4, 0.6]}
        space |= self.around("knowledge_weight")
        return {name: values for name, values in space.items() if self.reads(name)}

    def around(self, *names: str) -> dict[str, Sequence[Any]]:
        """For a search space: each of these settings, from a quarter to four times its value."""
        values = {x: self.settings[x] for x in names if self.settings.get(x) and self.reads(x)}
        return {
            name: sorted({type(value)(value * step) for step in (0.25, 0.5, 1, 2, 4)} - {0})
            for name, value in values.items()
        }


@cache
def _checker(cls: type[Model], name: str) -> pydantic.TypeAdapter:
    return pydantic.TypeAdapter(cls.hints[name], config=pydantic.ConfigDict(allow_inf_nan=False))
