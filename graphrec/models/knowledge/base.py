"""What the models that read a knowledge graph share."""

from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.models.base import State
from graphrec.models.embedding import EmbeddingModel
from graphrec.models.knowledge.facts import ItemFacts
from graphrec.models.profiles import Profiles
from graphrec.models.stand_in import guess_items, learn_items
from graphrec.ops import Rows


class KnowledgeModel(EmbeddingModel):
    """A model that can tell what an item's score owes to each of its facts."""

    def entity_vectors(self, graph: HeteroData) -> Tensor:
        raise NotImplementedError

    def stand_in(self, graph: HeteroData, state: State, profiles: Profiles) -> State:
        stand_in = super().stand_in(graph, state, profiles)
        if not self.sizes.entities:
            return stand_in
        neighbours = ItemFacts.of(graph).neighbours
        return stand_in | learn_items(neighbours, state["item"], self.entity_vectors(graph))

    def items(self, state: State, stand_in: State, item: int, neighbours: Rows) -> State:
        """The state in which item ``n`` is ``item`` with the n-th row of neighbouring entities.

        The first row is the true one.
        """
        guess = guess_items(stand_in, neighbours)
        rows = {name: state[name][[item] * len(guess)] for name in self.per_item if name in state}
        return state | rows | {"item": rows["item"] + guess - guess[0]}
