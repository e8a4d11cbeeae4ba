import torch
from torch_geometric.data import HeteroData

from graphrec.data import RATES
from graphrec.models.base import DotProductModel, State
from graphrec.models.fallback import Fallback


class ItemPop(DotProductModel):
    """Every user gets the items that most users like. The score is their number."""

    def encode(self, graph: HeteroData) -> State:
        fans = graph[RATES].edge_index[1].bincount(minlength=self.sizes.items).float()
        return {"user": fans.new_ones(self.sizes.users, 1), "item": fans[:, None]}

    def fallback(self, graph: HeteroData, state: State) -> Fallback:
        return Fallback(torch.zeros(self.sizes.users), state["item"].flatten(), torch.zeros(()))

    def vectors(self, state: State, kind: str) -> None:
        return None
