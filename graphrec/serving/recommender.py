"""Predictions and recommendations by raw id."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np
import pandas as pd

from graphrec.errors import InputError, require_count
from graphrec.processes import is_first_process
from graphrec.progress import progress
from graphrec.serving import model_file
from graphrec.serving.catalogue import Catalogue, TrainingEdges
from graphrec.serving.explanation import Explanation
from graphrec.serving.filters import Filters
from graphrec.serving.index import Index
from graphrec.serving.newcomers import profile_of
from graphrec.serving.paths.worth import PathWorth
from graphrec.serving.reasons import find_reasons
from graphrec.serving.record import Choice, Training
from graphrec.serving.scorers import Lists, Scorer
from graphrec.serving.similarity import most_alike
from graphrec.tables import Columns, Ids, Source, read_table
from graphrec.tables.ids import distinct, id_array
from graphrec.tables.layouts import PAIRS
from graphrec.tables.sources import is_table
from graphrec.tables.times import Moment, spelled, to_moment

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData

_USERS_AT_ONCE = 12_288


@dataclass(frozen=True, repr=False, eq=False)
class Recommender:
    """A trained model, as :func:`graphrec.fit` and :func:`graphrec.load` return it.

    A user or item that the model was not trained on gets a fallback score, marked in the
    ``fallback`` column: biases when predicting ratings, and popularity when ranking.
    """

    scorer: Scorer
    catalogue: Catalogue
    edges: TrainingEdges
    training: Training
    index: Index | None = None

    @property
    def model(self) -> Any:
        """The trained model, as a torch module. For a loaded file, this imports torch."""
        return self.scorer.model.module

    @property
    def task(self) -> Literal["rating", "ranking"]:
        return self.scorer.model.task

    @property
    def history(self) -> pd.DataFrame:
        """A row for each epoch, with its loss and validation figure where there were any."""
        return pd.DataFrame(self.training.history)

    @property
    def choice(self) -> Choice | None:
        """What ``fit("auto")`` tried and chose, and whether trust, knowledge and time helped."""
        return self.training.choice

    def __repr__(self) -> str:
        users, items, *_ = self.scorer.model.sizes
        return f"Recommender({self.scorer.model}, task={self.task!r}, users={users}, items={items})"

    def predict(
        self, pairs: Source | Iterable[tuple[Any, Any]], *, columns: Columns | None = None
    ) -> pd.DataFrame:
        """Score given pairs. A predicted rating is clipped to the range of the training ratings.

        Args:
            pairs: A DataFrame, a path or a list of ``(user, item)``.
            columns: The table's user and item columns, as in :func:`graphrec.build_graph`.

        Returns:
            ``user``, ``item``, ``score`` and ``fallback`` for each pair, in the order given.
        """
        if not (isinstance(pairs, str) or is_table(pairs)):
            pairs = pd.DataFrame(
                list(cast(Iterable, pairs)) or {"user": [], "item": []}, dtype=object
            )
        table = read_table(pairs, PAIRS, columns)
        user_ids, item_ids = table.ids("user"), table.ids("item")
        users, items = (
            self.catalogue.users.find_rows(user_ids),
            self.catalogue.items.find_rows(item_ids),
        )
        if table.is_text:
            table.report()
        is_known = self.scorer.knows_users(users) & self.scorer.knows_items(items)
        result = {
            "user": user_ids.raw(),
            "item": item_ids.raw(),
            "score": self.scorer.pairs(users, items),
            "fallback": ~is_known,
        }
        return pd.DataFrame(result, index=table.frame.index)

    def recommend(
        self,
        users: Any = None,
        k: int = 10,
        *,
        allow: Any = None,
        deny: Any = None,
        exclude_seen: bool = True,
        at: Moment | None = None,
    ) -> pd.DataFrame:
        """Each user's top ``k`` items.

        A user gets one list however often they are named, and a shorter one if few items are left.

        Args:
            users: One id or several. By default everyone who has an interaction.
            allow: Only these items. Either ids, for everyone, or each user's own: a mapping, or a
                DataFrame or ``Path`` of user and item. A user whom it does not name gets nothing.
            deny: Never these items, in the same forms.
            exclude_seen: ``False`` lets a user get what they already have.
            at: The moment for a model over time. By default just after the last event.

        Returns:
            A DataFrame of ``user``, ``item``, ``rank`` (from 1), ``score`` and ``fallback``.
        """
        parts = list(
            self.stream(users, k, allow=allow, deny=deny, exclude_seen=exclude_seen, at=at)
        )
        return parts[0] if len(parts) == 1 else pd.concat(parts, ignore_index=True)

    def stream(
        self,
        users: Any = None,
        k: int = 10,
        *,
        allow: Any = None,
        deny: Any = None,
        exclude_seen: bool = True,
        at: Moment | None = None,
    ) -> Iterator[pd.DataFrame]:
        """What :meth:`recommend` returns, some thousands of users at a time."""
        require_count("k", k)
        raw, indices = self._choose_users(users)
        scorer = self.scorer if at is None else self._at(at)
        filters = Filters.of(allow, deny, self.catalogue, self.scorer.model.sizes[1], raw)
        index = self.index if allow is None and deny is None and at is None else None
        step = max(
            1, min(_USERS_AT_ONCE, _USERS_AT_ONCE * 200 // min(k, len(self.catalogue.items)))
        )
        starts = range(0, max(1, len(raw)), step)
        for start in progress(starts, "recommending") if len(starts) > 1 else starts:
            named, part = raw[start : start + step], indices[start : start + step]
            seen = self.catalogue.seen_by(part) if exclude_seen else None
            lists = index.top(part, k, seen) if index else filters.top(scorer, named, part, k, seen)
            row, columns = _columns(lists, "item", self.catalogue.items)
            fallback = ~scorer.knows_users(part)[row]
            yield pd.DataFrame({"user": named[row], **columns, "fallback": fallback}, copy=False)

    def recommend_for(
        self,
        items: Any = None,
        ratings: Any = None,
        friends: Any = None,
        k: int = 10,
        *,
        weights: Any = None,
        allow: Any = None,
        deny: Any = None,
        exclude_seen: bool = True,
    ) -> pd.DataFrame:
        """The top ``k`` items for someone who is not in the graph, by fold-in.

        Nothing is trained. Unknown ids are left out with a warning, and with nothing left the list
        is the fallback.

        Args:
            items: What they have, oldest first.
            ratings: One for each item, or a mapping from items. Without one an item is a like, or
                has the highest rating.
            friends: Users whom they trust.
            weights: In the same forms as ratings, such as numbers of plays. PathRanker reads them.
            allow, deny: Item ids, as in :meth:`recommend`.

        Returns:
            A DataFrame of ``item``, ``rank``, ``score`` and ``fallback``.
        """
        require_count("k", k)
        filters = Filters.of(allow, deny, self.catalogue, self.scorer.model.sizes[1], id_array([]))
        if filters.allowed or filters.denied:
            raise InputError("a newcomer has no id, so allow and deny must be plain lists of items")
        profile, seen = profile_of(
            items, ratings, weights, friends, self.scorer, self.catalogue, self.training
        )
        read = seen if self.scorer.reads_dislikes else profile.items
        is_blank = not (len(read.columns) or len(profile.friends.columns))
        scorer = self.scorer if is_blank else self.scorer.folded_in(profile)
        user = np.array([-1 if is_blank else 0])
        lists = scorer.top(user, k, seen if exclude_seen else None, among=filters.among)
        row, columns = _columns(lists, "item", self.catalogue.items)
        return pd.DataFrame({**columns, "fallback": np.full(len(row), is_blank)}, copy=False)

    def explain(self, user: Any, item: Any, k: int = 10) -> Explanation:
        """The ``k`` past items, friends and facts that move a pair's score most.

        Args:
            user, item: The pair, by raw id.
            k: The most reasons to give.

        Returns:
            An :class:`Explanation`, with the score, a ``table`` of reasons, and any ``paths``.
        """
        require_count("k", k)
        asked = [id_array(each) for each in (user, item)]
        if any(len(each) != 1 for each in asked):
            raise InputError("explain takes one user and one item")
        users, items = self.catalogue.users.find(asked[0]), self.catalogue.items.find(asked[1])
        score = self.scorer.pairs(users, items).item()
        if not (self.scorer.knows_users(users) & self.scorer.knows_items(items)):
            return Explanation(asked[0].item(), asked[1].item(), score, True, [])
        reasons = find_reasons(
            self.scorer, self.catalogue, self.edges, users.item(), items.item(), k
        )
        ids = {"user": self.catalogue.users, "item": self.catalogue.items}

        def name(kind: str, node: int) -> Any:
            return ids[kind].raw[[node]].item()

        walks = self.scorer.walks(users.item(), items.item(), name)[:k]
        pair = name("user", users.item()), name("item", items.item())
        return Explanation(*pair, score, False, reasons, walks)

    def path_worth(self) -> PathWorth:
        """What each kind of path is worth to PathRanker on this data, as a table and a plot."""
        if (worth := self.scorer.worth()) is None:
            raise InputError(f"path_worth needs a PathRanker, not {self.scorer.model}")
        return worth

    def similar_items(self, items: Any, k: int = 10) -> pd.DataFrame:
        """The items whose embeddings are nearest to those of the given ones.

        Args:
            items: One id or several.
            k: How many to find for each.

        Returns:
            A DataFrame of ``item``, ``similar``, ``rank`` and ``score``, which is a cosine.
        """
        return self._similar("item", self.catalogue.items, items, k)

    def similar_users(self, users: Any, k: int = 10) -> pd.DataFrame:
        """The users whose embeddings are nearest to those of the given ones.

        Args:
            users: One id or several.
            k: How many to find for each.

        Returns:
            A DataFrame of ``user``, ``similar``, ``rank`` and ``score``, which is a cosine.
        """
        return self._similar("user", self.catalogue.users, users, k)

    def embeddings(self, kind: Literal["user", "item"] = "item") -> pd.DataFrame:
        """A vector for each user or item, indexed by raw id.

        Where the score is a dot product, these give it. Otherwise they serve only for similarity.
        """
        if kind not in ("user", "item"):
            raise InputError(f"kind must be 'user' or 'item', not {kind!r}")
        factors = self.scorer.factors()
        vectors = factors[kind == "item"] if factors else self.scorer.vectors(kind)
        if vectors is None:
            raise InputError(
                f"{self.scorer.model} has no vectors for {kind}s; train IALS or LightGCN"
            )
        raw = (self.catalogue.items if kind == "item" else self.catalogue.users).raw[: len(vectors)]
        return pd.DataFrame(vectors, pd.Index(raw, name=kind), copy=True)

    def indexed(self, recall: float = 0.95) -> "Recommender":
        """The same, with a faiss index behind :meth:`recommend`. See ``.index.recall``.

        It pays from some hundred thousand items on. Lists with ``allow``, ``deny`` or ``at`` stay
        exact, and the index is not saved.
        """
        return replace(self, index=Index.of(self.scorer, self.catalogue.seen, recall))

    def refit(self, graph: "HeteroData", **options: Any) -> "Recommender":
        """The same model, settings, task and seed on new data. ``options`` go to ``fit``."""
        # Training lies above serving, so it is reached by the package's public name.
        return import_module("graphrec").refit(self, graph, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file that serves without the training data. A failure keeps the old file.

        Under ``torchrun`` only the first process writes.
        """
        if is_first_process():
            contents = model_file.Contents(self.scorer, self.catalogue, self.edges, self.training)
            model_file.write(path, contents)

    def _similar(self, kind: str, ids: Ids, asked: Any, k: int) -> pd.DataFrame:
        require_count("k", k)
        raw = distinct(id_array(asked))
        nodes = ids.find(raw)
        knows = self.scorer.knows_items if kind == "item" else self.scorer.knows_users
        if len(unknown := raw[~knows(nodes)]):
            raise InputError(f"the model does not know the {kind} '{unknown[0]}'")
        lists = most_alike(self.scorer, self.edges.profiles.items, kind, nodes, k)
        row, columns = _columns(lists, "similar", ids)
        return pd.DataFrame({kind: raw[row], **columns}, copy=False)

    def _at(self, at: Moment) -> Scorer:
        if (times := self.scorer.event_times()) is None:
            raise InputError(
                f"at= needs a model over time, such as DriftLSTM, not {self.scorer.model}"
            )
        if (moment := to_moment(at, near=int(times[len(times) // 2]))) <= times[0]:
            raise InputError(
                f"at={at!r} is {spelled(moment)}, and no event comes before it: the first is at "
                f"{spelled(int(times[0]))}"
            )
        return self.scorer.at(moment)

    def _choose_users(self, users: Any) -> tuple[np.ndarray, np.ndarray]:
        if users is None:
            indices = np.flatnonzero(self.catalogue.seen.lengths)
            return self.catalogue.users.raw[indices], indices
        raw = distinct(id_array(users))
        return raw, self.catalogue.users.find(raw)


def _columns(lists: Lists, name: str, ids: Ids) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The row of each entry, and the entries as columns of a table."""
    scores, found = lists
    row, place = np.nonzero(found >= 0)
    return row, {name: ids.raw[found[row, place]], "rank": place + 1, "score": scores[row, place]}


def load(path: str | os.PathLike[str], *, device: Any = "cpu") -> Recommender:
    """Open a file written by :meth:`Recommender.save`. It runs no code from the file.

    The file is mapped into memory, so processes that open it share it. Replace it by renaming a new
    file over it, as ``save`` does, and never by writing into it.

    Args:
        device: Where networks run, and where lists for many users are ranked.

    Returns:
        The :class:`Recommender` that was saved.
    """
    if str(device) != "cpu":
        device = import_module("graphrec.ops.device").usable_device(device)
    return Recommender(*model_file.read(path, device))
