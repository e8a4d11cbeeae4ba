from typing import Self

import numpy as np

from graphrec.ops.csr import Csr
from graphrec.serving.profiles import Profiles
from graphrec.serving.scorers.base import Scorer


class PathScorer(Scorer):
    r"""A user's likes :math:`x` times an item-to-item table, :math:`x - x P / diag(P)`.

    The state holds the likes by user (``likes_ptr``, ``likes``), ``diagonal``, and ``inverse``,
    which is :math:`P`. With fewer users than items it also holds the likes by item (``fans_ptr``,
    ``fans``), and ``inverse`` is the users' :math:`K`, for which :math:`X P = K X`.
    """

    kind = "paths"

    @property
    def is_on_gpu(self) -> bool:
        return super().is_on_gpu and "given" not in self.state

    def folded_in(self, profiles: Profiles) -> Self:
        liked, weight = profiles.with_friends_likes(self._rows("likes"))
        given = {"given_ptr": liked.ptr, "given": liked.columns, "weight": weight}
        return self._with_users(profiles, state=self.state | given)

    def known_pairs(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        (distinct, row), height = np.unique(users, return_inverse=True), self.tile_shape[0]
        scores = np.empty(len(users), np.float32)
        for first in range(0, len(distinct), height):
            part = slice(*row.searchsorted([first, first + height]))
            tile = self._all_scores(distinct[first : first + height])
            scores[part] = tile[row[part] - first, items[part]]
        return scores

    def known_tile(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self._all_scores(users).take(items, 1)

    def _rows(self, name: str) -> Csr:
        return Csr(self.state[f"{name}_ptr"], self.state[name])

    def _all_scores(self, users: np.ndarray) -> np.ndarray:
        inverse, diagonal, is_given = (
            self.state["inverse"],
            self.state["diagonal"],
            "given" in self.state,
        )
        likes = self._rows("given" if is_given else "likes")
        ptr, entries = likes.locate(users)
        liked = Csr(ptr, likes.columns[entries])
        weight = self.state["weight"][entries] if is_given else np.ones(len(entries), np.float32)
        places = liked.owners(), liked.columns
        if "fans" not in self.state:
            products = liked.times(inverse, weight)
        elif not is_given:
            products = self._rows("fans").times(inverse[users].T).T
        else:  # by Woodbury's identity, P = (I - X' K X) / lambda
            fans = self._rows("fans").select(liked.columns)
            overlap = np.zeros((len(users), len(inverse)), np.float32)
            np.add.at(overlap, (places[0][fans.owners()], fans.columns), weight[fans.owners()])
            met = overlap.nonzero()
            mixed = Csr.from_pairs(*met, len(users)).times(inverse, overlap[met])
            products = -self._rows("fans").times(mixed.T).T
            np.add.at(products, places, weight)
            products /= self.model.settings["regularization"]
        scores = np.divide(products, -diagonal, order="C")
        np.add.at(scores, places, weight)
        return scores
