"""A newcomer's vector, as the posterior mean under a prior taken from the trained users."""

import torch
from torch import Tensor

from graphrec.models.profiles import Profiles
from graphrec.models.stand_in import State, sample, summed
from graphrec.ops import Rows, solve_rows

_USUAL_SHARE = 0.5  # of the friends' taste, for a model that has not read trust
_OVERFIT = 1.3  # how much larger the squared error is on new ratings than on the training ones


def learn_prior(profiles: Profiles, user: Tensor, item: Tensor) -> State:
    users = sample(profiles.items)
    profiles, own = profiles.select(users), user[users]
    rows, mean = profiles.items, own.mean(0)
    # A quiet user's vector has been shrunk, so the busy ones show better how far tastes spread.
    weight = rows.lengths[:, None] / len(rows.columns)
    values, axes = torch.linalg.eigh(((own - mean).T @ ((own - mean) * weight)).double())
    entries = slice(None, None, len(rows.columns) // 50_000 + 1)
    fitted = (own[rows.owners()[entries]] * item[rows.columns[entries]]).sum(1)
    noise = _OVERFIT * (fitted - profiles.rating[entries]).square().mean()
    heard, share = _heard(profiles, user, mean), mean.new_tensor(_USUAL_SHARE)
    if heard.any():
        share = (((own - mean) * heard).sum() / heard.square().sum()).clamp(0, 1)
    root = (axes * values.clamp(min=0).sqrt()).float().contiguous()
    return {"mean": mean, "root": root, "noise": noise.clamp(min=1e-6), "share": share}


def posterior_means(prior: State, profiles: Profiles, user: Tensor, item: Tensor) -> Tensor:
    rows, root = profiles.items, prior["root"]
    centre = prior["mean"] + prior["share"] * _heard(profiles, user, prior["mean"])
    rated, column = rows.columns.unique(return_inverse=True)
    surprise = profiles.rating - (centre @ item[rated].T)[rows.owners(), column]
    precision = prior["noise"] * torch.eye(len(root), device=root.device)
    solution = solve_rows(Rows(rows.ptr, column), surprise, item[rated] @ root, precision)
    return centre + solution.mean @ root.T


def _heard(profiles: Profiles, user: Tensor, mean: Tensor) -> Tensor:
    friends = profiles.friends.lengths[:, None]
    return (summed(profiles.friends, user) - friends * mean) / (friends + 1)
