"""Fitting the two stages to examples."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from graphrec.models.paths.examples import Examples
from graphrec.nn import ListRanker, PathMixture
from graphrec.ops.paths.layout import INPUTS_A_PATH
from graphrec.serving.paths.plan import Plan

_LISTS_A_STEP = 96
_PASSES, _MOST_STEPS = 8, 2500
_WITHOUT_A_KIND = 0.15  # of the lists, so that the ranker can do without any one kind of evidence


def learn_mixture(mixture: PathMixture, plan: Plan, examples: Examples) -> None:
    proposing = [INPUTS_A_PATH * at for at, x in enumerate(plan.paths) if plan.proposes(x)]
    own = range(INPUTS_A_PATH * len(plan.paths), examples.inputs.shape[2])
    examples = examples._replace(inputs=examples.inputs[:, :, [*proposing, *own]])
    groups: list[dict] = [
        {"params": mixture.logits, "lr": 0.15},
        {"params": [mixture.prior, mixture.sharpness]},
    ]
    optimizer = torch.optim.Adam(groups, 0.02, (0.8, 0.99), fused=True)

    def scores(batch: Examples) -> Tensor:
        return mixture(*batch.inputs.float().split([len(proposing), len(own)], 2))

    steps = min(120, _steps(examples))
    for rate in _rates(steps):
        _descend(optimizer, rate, scores, _drawn(examples, examples.size))


def learn_ranker(ranker: ListRanker, plan: Plan, examples: Examples) -> Tensor:
    """Returns each kind's worth: NDCG@10 gained with it, as a share, and that in standard errors.

    It is measured on a fifth of the users, who join the others for the last steps.
    """
    is_held = examples.users % 5 == 0
    examples = examples.select(is_held.byte().argsort(stable=True))
    others, sample = (
        int((~is_held).sum()),
        examples.inputs[:500][examples.log_weight[:500] >= 0].float(),
    )
    mean, scale = sample.mean(0), sample.std(0, correction=0).clamp(min=0.05)
    context = examples.context.mean(0), examples.context.std(0, correction=0).clamp(min=0.3)
    for part in examples.inputs.split(256):
        part.copy_((part.float() - mean).div_(scale).clamp_(-100, 100))
    examples.context.sub_(context[0]).div_(context[1])
    masks = [each.to(mean.device) for each in _masks(plan)]

    def scores(batch: Examples, without: Tensor | None = None) -> Tensor:
        if without is None:
            drawn = torch.rand(batch.size, device=mean.device) * len(plan.kinds) / _WITHOUT_A_KIND
            without = drawn.long().clamp(max=len(plan.kinds))
        inputs = batch.inputs.float().mul_(masks[0][without][:, None])
        return ranker(inputs, batch.context * masks[1][without])

    ranker.rescale(mean, scale, *context)
    groups = [{"params": ranker.linear, "weight_decay": 0}]
    groups.append({"params": [ranker.hidden, ranker.context, ranker.output], "weight_decay": 0.02})
    optimizer, rates = torch.optim.AdamW(groups, 0.01, fused=True), [*_rates(_steps(examples))]
    for rate in rates[: (apart := 3 * len(rates) // 4)]:
        _descend(optimizer, rate, scores, _drawn(examples, others or examples.size))
    held = examples.select(torch.arange(others, examples.size, device=mean.device)[:2000])
    worth = _worth(held, scores, len(plan.kinds))
    for rate in rates[apart:]:
        _descend(optimizer, rate, scores, _drawn(examples, examples.size))
    ranker.rescale(-mean / scale, 1 / scale, -context[0] / context[1], 1 / context[1])
    return worth


def _steps(examples: Examples) -> int:
    return min(_PASSES * examples.size // _LISTS_A_STEP, _MOST_STEPS)


def _rates(steps: int) -> Iterator[float]:
    """Up for a tenth of the steps, and then down to nothing."""
    for step in range(steps):
        yield min((step + 1) / (0.1 * steps + 1), 1 - step / steps)


def _drawn(examples: Examples, among: int) -> Examples:
    return examples.select(torch.randint(among, (_LISTS_A_STEP,), device=examples.users.device))


@torch.enable_grad()
def _descend(
    optimizer: torch.optim.Optimizer,
    rate: float,
    scores: Callable[[Examples], Tensor],
    batch: Examples,
) -> None:
    for group in optimizer.param_groups:
        group["lr"] = rate * group.setdefault("initial_lr", group["lr"])
    optimizer.zero_grad()
    batch.loss(scores(batch)).backward()
    optimizer.step()


def _masks(plan: Plan) -> tuple[Tensor, Tensor]:
    """The inputs and the context that remain without each kind. The last row lacks none."""
    paths = [path.kind for path in plan.paths]
    inputs = [kind for kind in paths for _ in range(INPUTS_A_PATH)] + plan.item_kinds
    first, second = (
        torch.tensor([[float(own != kind) for own in kinds] for kind in (*plan.kinds, None)])
        for kinds in (inputs, [*paths, *plan.item_kinds, ""])
    )
    return first, second


def _worth(held: Examples, scores: Callable[[Examples, Tensor], Tensor], kinds: int) -> Tensor:
    user = held.users.unique(return_inverse=True)[1]
    if not held.size or not user.max():
        return held.context.new_zeros(kinds, 2)
    figures = held.context.new_zeros(kinds + 1, held.size)
    for lists in torch.arange(held.size, device=user.device).split(_LISTS_A_STEP):
        batch = held.select(lists)
        for kind in range(kinds + 1):
            figures[kind, lists] = batch.ndcg(scores(batch, torch.full_like(lists, kind)))
    # One user's lists are not independent.
    figures = (
        figures.cpu()
        .new_zeros(kinds + 1, int(user.max()) + 1)
        .index_add_(1, user.cpu(), figures.cpu())
    )
    gains = figures[-1] - figures[:-1]
    z = gains.mean(1) / gains.std(1).clamp(min=1e-9) * gains.shape[1] ** 0.5
    return torch.stack([gains.mean(1) / figures[:-1].mean(1).clamp(min=1e-3), z], 1).to(user.device)
