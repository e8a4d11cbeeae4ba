"""What the models over time share."""

from typing import ClassVar

from torch_geometric.data import HeteroData

from graphrec.data.timeline import Timeline
from graphrec.models.base import DotProductModel, State
from graphrec.models.fallback import Fallback


class TemporalModel(DotProductModel):
    """Its state keeps the events, so that it can be worked out again for another moment."""

    needs_time: ClassVar = True

    def states_at(self, timeline: Timeline, moment: int) -> State:
        """``"user"`` and ``"item"`` vectors, and ``"newcomer"``: a stranger's score for each item.

        They may depend only on the events strictly before ``moment``.
        """
        raise NotImplementedError

    def encode(self, graph: HeteroData) -> State:
        return self._state(Timeline.of(graph), None)

    def fallback(self, graph: HeteroData, state: State) -> Fallback:
        return self._fallback(state)

    def advance(
        self, state: State, later: Timeline | None, moment: int | None
    ) -> tuple[State, Fallback]:
        """The state with ``later`` events added, at a moment or just after the last event."""
        timeline = Timeline(*(state[f"event_{name}"] for name in Timeline._fields))
        state = self._state(timeline if later is None else timeline.joined(later), moment)
        return state, self._fallback(state)

    def _state(self, timeline: Timeline, moment: int | None) -> State:
        events = {f"event_{name}": part for name, part in timeline._asdict().items()}
        return events | self.states_at(timeline, timeline.end if moment is None else moment)

    def _fallback(self, state: State) -> Fallback:
        lowest = state["newcomer"].min()
        return Fallback(lowest.expand(self.sizes.users), state["newcomer"], lowest)
