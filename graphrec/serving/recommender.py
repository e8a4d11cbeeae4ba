"""Predictions and recommendations by raw id."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from graphrec.data import Task
from graphrec.data.ids import distinct, id_array
from graphrec.data.roles import PAIRS, Columns, read_roles
from graphrec.data.table import Source
from graphrec.data.times import Moment, to_moment
from graphrec.errors import InputError, require_count
from graphrec.models import Model
from graphrec.ops.device import usable_device
from graphrec.progress import progress
from graphrec.serving import model_file
from graphrec.serving.catalogue import Catalogue
from graphrec.serving.model_file import Training
from graphrec.serving.scorer import Scorer

_USERS_AT_ONCE = 12_288


@dataclass(frozen=True, repr=False, eq=False)
class Recommender:
    """A trained model, as :func:`graphrec.fit` and :func:`graphrec.load` return it.

    A user or item that the model was not trained on gets a fallback score, marked in the
    ``fallback`` column: biases when predicting ratings, and popularity when ranking.
    """

    scorer: Scorer
    catalogue: Catalogue
    training: Training

    @property
    def model(self) -> Model:
        return self.scorer.model

    @property
    def task(self) -> Task:
        return self.model.task

    @property
    def history(self) -> pd.DataFrame:
        """A row for each epoch, with its loss and validation figure where there were any."""
        return pd.DataFrame(self.training.history)

    def __repr__(self) -> str:
        users, items, *_ = self.model.sizes
        return f"Recommender({self.model!r}, task={self.task!r}, users={users}, items={items})"

    def predict(
        self, pairs: Source | Iterable[tuple[Any, Any]], *, columns: Columns | None = None
    ) -> pd.DataFrame:
        """``user``, ``item``, ``score`` and ``fallback`` for each pair, in the order given.

        ``pairs`` is a DataFrame, a path or a list of ``(user, item)``. A predicted rating is
        clipped to the range of the training ratings.
        """
        if not isinstance(pairs, pd.DataFrame | str | os.PathLike):
            pairs = pd.DataFrame(list(pairs) or {"user": [], "item": []}, dtype=object)
        table, at = read_roles(pairs, PAIRS, columns)
        user_ids, item_ids = table.ids(at["user"], "user"), table.ids(at["item"], "item")
        users, items = (
            user_ids.indices(self.catalogue.users),
            item_ids.indices(self.catalogue.items),
        )
        is_known = self.scorer.knows_users(users) & self.scorer.knows_items(items)
        result = {
            "user": user_ids.raw(),
            "item": item_ids.raw(),
            "score": self.scorer.pairs(users, items).numpy(),
            "fallback": ~is_known.numpy(),
        }
        return pd.DataFrame(result, index=table.frame.index)

    def recommend(
        self, users: Any = None, k: int = 10, *, exclude_seen: bool = True, at: Moment | None = None
    ) -> pd.DataFrame:
        """``user``, ``item``, ``rank`` (from 1), ``score`` and ``fallback``: the top ``k``.

        ``users`` is one id or several, by default everyone who has an interaction. A user gets
        one list however often they are named, and a shorter one if few items are left to them.
        A model over time ranks for the moment ``at``, by default just after the last event.
        """
        return pd.concat(self.stream(users, k, exclude_seen=exclude_seen, at=at), ignore_index=True)

    def stream(
        self, users: Any = None, k: int = 10, *, exclude_seen: bool = True, at: Moment | None = None
    ) -> Iterator[pd.DataFrame]:
        """What :meth:`recommend` returns, some thousands of users at a time."""
        require_count("k", k)
        if at is not None and not self.model.needs_time:
            raise InputError(f"at= needs a model over time, such as DriftLSTM, not {self.model!r}")
        scorer = self.scorer if at is None else self.scorer.advanced(moment=to_moment(at))
        raw, indices = self._choose_users(users)
        step = max(
            1, min(_USERS_AT_ONCE, _USERS_AT_ONCE * 200 // min(k, len(self.catalogue.items)))
        )
        starts = range(0, max(1, len(raw)), step)
        for start in progress(starts, "recommending") if len(starts) > 1 else starts:
            part = indices[start : start + step]
            seen = self.catalogue.seen_by(part) if exclude_seen else None
            scores, items = (found.numpy() for found in scorer.top(part, k, seen))
            row, place = np.nonzero(items >= 0)
            lists = {
                "user": raw[start + row],
                "item": self.catalogue.items.raw[items[row, place]],
                "rank": place + 1,
                "score": scores[row, place],
                "fallback": ~self.scorer.knows_users(part).numpy()[row],
            }
            yield pd.DataFrame(lists)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file that serves without the training data. A failure keeps the old file."""
        model_file.write(path, self.scorer, self.catalogue, self.training)

    def _choose_users(self, users: Any) -> tuple[np.ndarray, Tensor]:
        if users is None:
            indices = self.catalogue.seen.lengths.nonzero().flatten()
            return self.catalogue.users.raw[indices.numpy()], indices
        if isinstance(users, pd.DataFrame):
            raise InputError("users must be ids, such as one column of the DataFrame")
        raw = distinct(id_array(users))
        return raw, self.catalogue.users.find(raw)


def load(path: str | os.PathLike[str], *, device: str | torch.device = "cpu") -> Recommender:
    """Open a file written by :meth:`Recommender.save`. It runs no code and imports no module."""
    return Recommender(*model_file.read(path, usable_device(device)))
