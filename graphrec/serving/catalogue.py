"""Who and what a recommender has heard of, and the edges that it learnt from."""

from dataclasses import dataclass

import numpy as np

from graphrec.ops.csr import Csr
from graphrec.serving.profiles import Profiles
from graphrec.tables.ids import Ids


@dataclass(frozen=True)
class Catalogue:
    """Raw ids, and what each user has seen.

    The model's own users and items come first, at the model's indices. After them come those it
    was not trained on, who appear only in validation events, in ratings that are not likes, or in
    trust that it does not read. More may be appended, and no index ever moves.
    """

    users: Ids
    items: Ids
    seen: Csr  # has a last, empty row, which serves anyone after it
    trained_on: np.ndarray  # each user's number of training interactions, and a last 0

    def seen_by(self, users: np.ndarray) -> Csr:
        last = len(self.trained_on) - 1
        return self.seen.select(np.where((users >= 0) & (users < last), users, last))


@dataclass(frozen=True)
class TrainingEdges:
    """What explanations point at. It has trust and facts only if the model reads them."""

    profiles: Profiles
    neighbours: Csr  # each item's entities
    relation: np.ndarray  # of each of those; an inverse comes after all the relations
    links: np.ndarray  # items above their own entities
    entities: Ids
    relations: Ids
