import numpy as np

from graphrec.serving.scorers.base import Scorer


class FactorScorer(Scorer):
    """The score is the dot product of the states ``user`` and ``item``."""

    kind = "factors"

    def factors(self) -> tuple[np.ndarray, np.ndarray]:
        return self.state["user"], self.state["item"]

    def known_pairs(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->i", self.state["user"][users], self.state["item"][items])

    def known_tile(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.state["user"][users] @ self.state["item"][items].T
