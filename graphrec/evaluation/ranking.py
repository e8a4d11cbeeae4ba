"""Top lists against held-out likes."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd
from torch_geometric.data import HeteroData

from graphrec.data import RATES, Ids
from graphrec.data.candidates import Candidates
from graphrec.errors import InputError
from graphrec.evaluation.metrics import PER_USER
from graphrec.evaluation.result import Evaluation
from graphrec.ops.csr import Csr
from graphrec.serving import Catalogue, Scorer

_log = logging.getLogger(__name__)

RANKING_METRICS = (*PER_USER, "coverage")


class RankingProtocol:
    """Ranks for every user who has a held-out like, over all items or over given candidates.

    A relevant item loses every tie, and stays in the denominator even if it cannot be reached.

    Args:
        likes: The held-out likes.
        wanted: Pairs of a metric and its cut-off.
        most_users: Rank for a fixed, evenly spaced sample of at most this many users.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        likes: HeteroData,
        wanted: Sequence[tuple[str, int]],
        *,
        candidates: Candidates | None = None,
        exclude_seen: bool = True,
        most_users: int | None = None,
    ) -> None:
        if not likes[RATES].num_edges:
            raise InputError("the held-out data has no like to look for; is min_rating too high?")
        self.wanted, self.k = wanted, max(k for _, k in wanted)
        # Items that the recommender has never heard of are numbered after its own.
        item_ids = catalogue.items.extended(likes["item"].raw_id)
        user, item = likes[RATES].edge_index.numpy()
        item = item_ids.find(likes["item"].raw_id)[item]
        tested, row = np.unique(user, return_inverse=True)
        self.relevant = Csr.from_pairs(row, item, len(tested))
        if most_users is not None and len(tested) > most_users:
            sample = np.arange(most_users) * len(tested) // most_users
            tested, self.relevant = tested[sample], self.relevant.select(sample)
        self.user_ids = Ids(likes["user"].raw_id[tested])
        self.users = catalogue.users.find(self.user_ids.raw)
        # After a cut in time, many users are new, and they would hide how the others fare.
        is_new = catalogue.seen_by(self.users).lengths == 0
        apart = "time" in likes[RATES] and is_new.any() and not is_new.all()
        self.groups = {"_seen": ~is_new, "_new": is_new} if apart else {}
        self.seen = catalogue.seen_by(self.users) if exclude_seen else None
        self.candidates = None if candidates is None else self._with_relevant(candidates, item_ids)

    def require_unseen(self, name: str) -> None:
        """Refuse held-out likes of which none could be listed, and warn where most could not."""
        if self.seen is None or self.candidates is not None:
            return
        is_seen = self.seen.holds(self.relevant.owners(), self.relevant.columns)
        problem = (
            f"{int(is_seen.sum()):,} of the {len(is_seen):,} likes in the {name} data were seen in "
            "training, and lists leave seen items out; hold rows out with split, or to score "
            "repeats evaluate with exclude_seen=False (--include-seen)"
        )
        if is_seen.all():
            raise InputError(problem)
        if is_seen.mean() > 0.5:
            _log.warning("%s", problem)

    def __call__(self, scorer: Scorer) -> Evaluation:
        if self.candidates is None:
            lists = scorer.top(self.users, self.k, self.seen, demote=self.relevant)[1]
        else:
            lists = scorer.rank(self.users, self.candidates, self.k, demote=self.relevant)[1]
        return self.measure(lists, scorer)

    def measure(self, lists: np.ndarray, scorer: Scorer) -> Evaluation:
        """The figures of a list for each of :attr:`users`."""
        hits = self.relevant.holds(np.arange(len(lists))[:, None], lists)
        relevant = self.relevant.lengths
        figures, per_user = {}, {}
        for metric, k in self.wanted:
            name = f"{metric}@{k}"
            if metric == "coverage":
                shown = np.unique(lists[:, :k])
                figures[name] = int(scorer.knows_items(shown).sum()) / len(scorer.fallback.by_item)
            else:
                per_user[name] = PER_USER[metric](hits[:, :k], relevant, k)
                figures[name] = float(np.mean(per_user[name]))
        for suffix, members in self.groups.items():
            figures |= {name + suffix: float(np.mean(x[members])) for name, x in per_user.items()}
        unknown = int((~scorer.knows_users(self.users)).sum())
        counts = {
            "users": len(self.users),
            **{f"users{suffix}": int(members.sum()) for suffix, members in self.groups.items()},
            "users_fallback": unknown,
            "likes": int(relevant.sum()),
        }
        index = pd.Index(self.user_ids.raw, name="user")
        return Evaluation(figures, counts, pd.DataFrame(per_user, index))

    def _with_relevant(self, candidates: Candidates, item_ids: Ids) -> Csr:
        """Each user's distinct candidates, the relevant items among them."""
        row = self.user_ids.find_rows(candidates.users)
        item = item_ids.extended(candidates.items.distinct).find_rows(candidates.items)[row >= 0]
        row = row[row >= 0]
        if (lacking := np.bincount(row, minlength=len(self.users)) == 0).any():
            raise InputError(
                f"{int(lacking.sum())} test user(s) have no candidates, such as "
                f"'{self.user_ids.raw[lacking][0]}'"
            )
        row, item = (
            np.concatenate([row, self.relevant.owners()]),
            np.concatenate([item, self.relevant.columns]),
        )
        return Csr.from_pairs(row, item, len(self.users))
