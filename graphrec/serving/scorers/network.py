from functools import cached_property
from typing import Any

import numpy as np

from graphrec.serving.scorers.base import Scorer


class NetworkScorer(Scorer):
    """The model's own ``score`` runs on the states, so using this scorer imports torch."""

    kind = "network"

    def known_pairs(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.model.run("scores", "score", self._tensors, users, items)

    def known_tile(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.model.run("scores", "score_all", self._tensors, users, items)

    @cached_property
    def _tensors(self) -> dict[str, Any]:
        return self.model.run("as_tensors", self.state)
