"""A new model in one class."""

# %% Settings are annotated attributes. The base class brings the table, the loss and the ranking.
import matplotlib.pyplot as plt
from torch import Tensor
from torch_geometric.data import HeteroData

import graphrec
from graphrec.data import Sizes
from graphrec.datasets import generate
from graphrec.models import Batch, EmbeddingModel
from graphrec.models.embedding import both_ways
from graphrec.nn import NeighbourConv


class OneHop(EmbeddingModel):
    """A node is its own embedding plus a share of its neighbours' mean."""

    share: float = 0.5

    def build(self, sizes: Sizes) -> None:  # the weights; loading calls this too
        super().build(sizes)
        self.average = NeighbourConv("mean")

    def prepare(self, graph: HeteroData) -> None:  # what stays fixed during training
        super().prepare(graph)
        self.edges = both_ways(graph)

    def embed(self, users: Tensor, items: Tensor, batch: Batch | None) -> tuple[Tensor, Tensor]:
        nodes = self.table + self.share * self.average(self.table, self.edges)
        return self.look_up(nodes, users, items)


# %% That is all. It tunes, saves, serves newcomers and explains like any other model.
likes = generate(users=400, items=200, events=6000, drift=0).interactions[["user", "item"]]
train, valid, test = graphrec.split(graphrec.build_graph(likes))

tuning = graphrec.tune(OneHop, train, valid=valid, space={"share": [0.0, 1.0, 2.0, 4.0, 8.0]})
graphrec.fit(tuning.model, train, valid=valid).save("one_hop.graphrec")
recommender = graphrec.load("one_hop.graphrec")
print(
    graphrec.evaluate(recommender, test, metrics="ndcg"),
    recommender.explain("user1", "item1", 3),
    sep="\n",
)

figure, axes = plt.subplots()
tuning.trials.sort_values("share").plot("share", "ndcg@10", style="o-", ax=axes)
figure.savefig("share.png")

# %% From a shell, with the class in my_models.py: graphrec train likes.csv --model my_models:OneHop
# With real data: (graph,) = graphrec.datasets.LastFM()
