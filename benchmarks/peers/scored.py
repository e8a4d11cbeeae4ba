"""A peer's vectors as a graphrec model, so that one evaluator judges everyone."""

from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch_geometric.data import HeteroData

from benchmarks.peers.ranking import Fitted, cornac_bpr, implicit_als
from graphrec.models import Model, State


class _Peer(Model):
    """One sweep is the whole of the peer's training."""

    train_peer: ClassVar[Callable[..., Fitted]]

    def sweep(self, graph: HeteroData, rng: torch.Generator) -> None:
        settings: dict[str, Any] = self.settings
        del settings["epochs"]
        self.user, self.item, _ = type(self).train_peer(graph, settings.pop("passes"), **settings)

    def forward(self, graph: HeteroData) -> State:
        return {"user": self.user, "item": self.item}


class ImplicitALS(_Peer):
    train_peer = implicit_als

    passes: int = 15
    factors: int = 64
    regularization: float = 10.0
    alpha: float = 4.0


class CornacBPR(_Peer):
    train_peer = cornac_bpr

    passes: int = 200
    factors: int = 64
    learning_rate: float = 0.05
    lambda_reg: float = 0.01
