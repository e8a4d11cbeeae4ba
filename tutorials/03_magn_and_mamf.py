"""MAGN and MAMF: does a network earn its cost?"""

# %% Users have only a few likes each, so there is something for friends to tell.
import graphrec
from graphrec.datasets import generate
from graphrec.models import EASE, MAGN, MAMF, ItemPop

tables = generate(users=1000, items=200, events=5000, friends=8, homophily=0.7, drift=0)
graph = graphrec.build_graph(tables.interactions[["user", "item"]], trust=tables.trust)
train, valid, test = graphrec.split(graph, by="user", sizes=(0.6, 0.2, 0.2))

# %% MAGN attends over friends. MAMF has deep towers and reads no trust. A setting makes an
# ablation, and `MAGN.paper()` would be the model as published.
models = {
    "MAGN": MAGN(factors=32),
    "MAGN, no attention": MAGN(factors=32, attention="none"),
    "MAMF": MAMF(factors=32),
    "EASE": EASE(),
    "popularity": ItemPop(),
}
comparison = graphrec.compare(models, train, valid=valid, test=test)
print(comparison)
comparison.plot().savefig("comparison.png")

# %% Two intervals can overlap while one model is better for nearly every user. The paired tests
# tell, and their p is corrected for how many there are.
print(comparison.tests.query("metric == 'ndcg@10' and a == 'MAGN'").round(4))

# %% The folder holds the tables, and a record of the data, the settings and the versions.
comparison.save("comparison")

# %% With real data: train, valid, test = graphrec.datasets.Delicious()
