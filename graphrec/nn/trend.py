import torch
from torch import Tensor, nn

from graphrec.data.timeline import Timeline

_HALF_LIVES = (0.03, 0.1, 0.3, 1, 3, 1e6)  # in the time of the newest tenth of the events
_TENTHS = 6
_FLOOR = 0.002


class Trend(nn.Module):
    """The log of an item's share of the next events: a mix of its counts at several half-lives.

    There is one mix for users with no past, and one for returning users, who look for newer items.

    Args:
        users, items: Their numbers.

    Shapes: the events before a moment in, ``[items, 2]`` out.
    """

    def __init__(self, users: int, items: int) -> None:
        super().__init__()
        self.users, self.items = users, items
        # A logit for each half-life, and then the log of the power of their mix.
        self.mix = nn.Buffer(torch.zeros(len(_HALF_LIVES) + 1, 2))

    def forward(self, past: Timeline, moment: int) -> Tensor:
        """``[items, 2]``."""
        return _log_rates(self._counts(past, moment), self.mix).T

    def solve(self, timeline: Timeline) -> None:
        """Predict each of the last tenths of the events from those before it.

        Each tenth weighs half as much as the next, and within one every user weighs the same.
        """
        examples, end = [], timeline.end
        for age in range(1, _TENTHS + 1):
            moment = int(timeline.time[int(len(timeline.time) * (1 - age / 10))])
            past, (user, item, *_) = timeline.before(moment), timeline.before(end, end - moment)
            if len(past.time) and len(user):
                counts, end = self._counts(past, moment).double(), moment
                weight = 0.5**age / user.bincount()[user].double() / len(user.unique())
                kind = past.active(self.users)[user].long()
                chosen = counts.new_zeros(2, self.items).index_put_((kind, item), weight, True)
                exists = counts[:, -1] > 0
                examples.append((counts[exists], chosen[:, exists]))
        mix = self.mix.double().requires_grad_()
        optimizer = torch.optim.LBFGS([mix], max_iter=30, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimizer.zero_grad()
            value = 1e-4 * mix.square().sum()
            for counts, chosen in examples:
                value = value - (_log_rates(counts, mix).log_softmax(1) * chosen).sum()
            value.backward()
            return value.detach()

        optimizer.step(loss)
        self.mix.copy_(mix.detach())

    def _counts(self, past: Timeline, moment: int) -> Tensor:
        unit = past.duration_of_newest(0.1)
        counts = [past.decayed_counts(moment, unit * each, self.items) for each in _HALF_LIVES]
        return torch.stack(counts, 1)


def _log_rates(counts: Tensor, mix: Tensor) -> Tensor:
    return (mix[:-1].softmax(0).T @ counts.T + _FLOOR).log() * mix[-1, :, None].clamp(max=3).exp()
