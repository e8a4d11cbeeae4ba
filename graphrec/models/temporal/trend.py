import torch
from torch import Tensor, nn

from graphrec.data.timeline import Timeline

_HALF_LIVES = (0.1, 0.4, 1.6, 6.4, 1e6)  # in bins


class Trend(nn.Module):
    """The log of an item's share of the next events, from its past ones at several half-lives.

    It gives one figure for strangers and one for returning users, who look for newer items.
    """

    def __init__(self) -> None:
        super().__init__()
        count = len(_HALF_LIVES)
        self.slopes = nn.Linear(count, 2, bias=False)
        nn.init.constant_(self.slopes.weight, 1 / count)
        last = nn.Linear(8, 2, bias=False)
        nn.init.zeros_(last.weight)
        self.bend = nn.Sequential(nn.Linear(count, 8), nn.Tanh(), last)

    def forward(self, timeline: Timeline, moment: int, width: int, items: int) -> Tensor:
        counts = [timeline.decayed_counts(moment, width * bins, items) for bins in _HALF_LIVES]
        features = (torch.stack(counts, 1) + 0.3).log()
        return self.slopes(features) + self.bend(features)
