"""A new model in one class."""

# %% A model builds its layers and runs them. `Embeddings` brings the usual settings, and the
# trainer brings the batches, the negatives and the loss.
import matplotlib.pyplot as plt
from torch_geometric.data import HeteroData

import graphrec
from graphrec.data import Sizes
from graphrec.datasets import generate
from graphrec.models import Embeddings, Model, State
from graphrec.nn import CosineDecoder, NeighbourConv, NodeEmbeddings, views


class OneHop(Model, settings=Embeddings):
    """A node is its own embedding plus a share of its neighbours' mean."""

    share: float = 0.5  # a setting of its own

    def build(self, sizes: Sizes) -> None:
        self.inputs = NodeEmbeddings(sizes.users, sizes.items, self.factors)
        self.average = NeighbourConv("mean")
        self.decoder = CosineDecoder(self.temperature, self.popularity_weight)

    def forward(self, graph: HeteroData) -> State:
        x = self.inputs(graph)
        x = x + self.share * self.average(x, views.both_ways(graph))
        return self.decoder(graph, *views.seed_rows(graph, x))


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
