"""A scorer's top lists on a GPU, from states that need never leave it."""

from collections import UserDict
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from graphrec.ops import Rows
from graphrec.ops.sizes import at_once
from graphrec.ops.top_k_device import top_k_on_device
from graphrec.serving.scorers import Lists, Member

type Tile = Callable[[Tensor, Tensor], Tensor]


class DeviceState(UserDict[str, np.ndarray]):
    """States as arrays, each copied from the GPU only when it is read."""

    def __init__(self, tensors: Any) -> None:
        super().__init__(tensors)
        self.tensors = dict(self.data)

    def __getitem__(self, name: str) -> np.ndarray:
        if isinstance(part := self.data[name], Tensor):
            self.data[name] = part.cpu().numpy()
        return self.data[name]


def top_lists(scorer: Any, users: np.ndarray, k: int, items: np.ndarray, marks: dict) -> Lists:
    """The scores of each known user's best ``items``, and their places among those."""
    own, asked = (torch.tensor(x, device=scorer.model.device) for x in (users, items))
    rows = {name: x and Rows(*map(torch.tensor, x)) for name, x in marks.items()}
    tile = _tile_of(scorer)
    found = top_k_on_device(lambda part: tile(own[part], asked), (len(own), len(asked)), k, **rows)
    return found[0].numpy(), found[1].numpy()


def _tile_of(scorer: Any) -> Tile:
    """``known_tile``, with tensors in and out."""
    if scorer.kind == "blend":
        tiles = [_member_tile(member) for member in scorer.members]
        return lambda *pair: sum((tile(*pair) for tile in tiles[1:]), tiles[0](*pair))
    state = scorer.tensors
    if scorer.kind == "factors":  # which needs no class, so that anyone's model file opens
        return lambda users, items: state["user"][users] @ state["item"][items].T
    pairs = at_once(scorer.tile_shape[0] * scorer.tile_shape[1], state[next(iter(state))].device)

    def tile(users: Tensor, items: Tensor) -> Tensor:
        width = min(len(items), max(scorer.tile_shape[1], pairs // len(users)))
        scores = torch.empty(len(users), len(items), device=users.device)
        for rows, some in zip(*(x.split(pairs // width) for x in (scores, users)), strict=True):
            for cells, part in zip(rows.split(width, 1), items.split(width), strict=True):
                cells.copy_(scorer.model.module.score_all(state, some, part))
        return scores

    return tile


def _member_tile(member: Member) -> Tile:
    """By the blend's indices, with the member's fallback for the nodes that it does not know."""
    known, parts = _tile_of(member.scorer), (member.users, member.items, *member.fallback()[:2])
    own_users, own_items, by_user, by_item = (
        torch.tensor(part, device=member.scorer.model.device) for part in parts
    )

    def tile(users: Tensor, items: Tensor) -> Tensor:
        rows, columns = own_users[users], own_items[items]
        scores = known(rows.clamp(min=0), columns.clamp(min=0))
        scores = scores.where(columns >= 0, by_user[users, None])
        return scores.where(rows[:, None] >= 0, by_item[items]).mul_(member.scale)

    return tile
