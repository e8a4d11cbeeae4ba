import numpy as np

from graphrec.serving.scorers.base import Scorer


class NetworkScorer(Scorer):
    """The model's own ``score`` runs on the states, so using this scorer imports torch."""

    kind = "network"

    def known_pairs(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.model.run("scores", "score", self.tensors, users, items)

    def known_tile(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.model.run("scores", "score_all", self.tensors, users, items)
