"""Choosing open settings with few trials."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol


class _Judged(Protocol):
    @property
    def quality(self) -> float: ...


def climb[T: _Judged](
    choices: Mapping[str, Sequence[Any]], attempt: Callable[[dict[str, Any]], T], walks: bool = True
) -> T:
    """The best attempt. Each setting walks from its middle value for as long as that helps."""
    place = {name: len(values) // 2 for name, values in choices.items()}

    def attempt_at(at: dict[str, int]) -> T:
        return attempt({name: choices[name][at[name]] for name in at})

    best = attempt_at(place)
    for name, values in choices.items() if walks else ():
        for step in 1, -1:
            began = place[name]
            while 0 <= place[name] + step < len(values):
                other = attempt_at(place | {name: place[name] + step})
                if other.quality <= best.quality:
                    break
                best, place[name] = other, place[name] + step
            if place[name] != began:
                break
    return best
