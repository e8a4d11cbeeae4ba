from typing import Any, Self

from pydantic import InstanceOf, PositiveFloat

from graphrec.errors import InputError
from graphrec.models.base import Model


class Blend(Model):
    """A weighted sum of other models' scores. ``fit`` trains each member on its own.

    Args:
        members: The models.
        weights: The members' shares. Ranking scores are first brought to one scale. Without
            them ``fit`` chooses on validation data, and leaves out members that do not help.
    """

    tasks = ("ranking", "rating")

    members: tuple[InstanceOf[Model], ...] = ()
    weights: tuple[PositiveFloat, ...] | None = None

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        members = self.members
        if not members or any(isinstance(each, Blend) for each in members):
            raise InputError("a Blend needs members, none of which is a Blend")
        if self.weights is not None and len(self.weights) != len(members):
            raise InputError(f"a Blend of {len(members)} members needs as many weights")
        shared = tuple(task for task in Blend.tasks if all(task in m.tasks for m in members))
        if not shared:
            raise InputError("the members of a Blend must all rank, or all predict ratings")
        joined: dict[str, Any] = {
            "tasks": shared,
            "needs": tuple(kind for each in members for kind in each.needs),
            "uses": tuple(kind for each in members for kind in each.uses),
            "uses_any": any(each.uses_any for each in members),
            "needs_time": any(each.needs_time for each in members),
        }
        vars(self).update(joined)

    def with_settings(self, **changes: Any) -> Self:
        """``epochs`` goes to the members."""
        own = {"epochs": changes.pop("epochs")} if "epochs" in changes else {}
        members = tuple(each.with_settings(**own) for each in changes.pop("members", self.members))
        return super().with_settings(members=members, **changes)
