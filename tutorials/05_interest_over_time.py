"""Interest that changes over time."""

# %% Every user may change their favourite genre once during the year.
import matplotlib.pyplot as plt
import pandas as pd

import graphrec
from graphrec.datasets import generate
from graphrec.models import EASE, DriftLSTM, RecentPop

tables = generate(users=300, items=600, events=18_000, groups=6, drift=1.0)
graph = graphrec.build_graph(tables.interactions)

# %% Where there are times, `split` cuts in time. A random split would show the model the future.
train, valid, test = graphrec.split(graph)
print(graphrec.compare([DriftLSTM(), RecentPop(), EASE()], train, valid=valid, test=test))

# %% A model over time ranks for a moment, from the events before it. Its weights have still learnt
# from the whole year, so this is a picture of one user and not a test.
recommender = graphrec.fit(DriftLSTM(), graph, epochs=15)
facts = tables.knowledge.query("relation == 'genre'")
genre = tables.links.merge(facts, left_on="entity", right_on="head").set_index("item")["tail"]

user = tables.interactions.user.mode()[0]
shares = {
    month.strftime("%b"): recommender.recommend(user, k=30, at=month, exclude_seen=False)
    .item.map(genre)
    .value_counts(normalize=True)
    for month in pd.date_range("2024-02-01", "2024-12-01", freq="MS")
}
figure, axes = plt.subplots()
pd.DataFrame(shares).T.plot.bar(stacked=True, ax=axes, title=f"The genres recommended to {user}")
figure.savefig("drift.png")

# %% With real data: (graph,) = graphrec.datasets.MovieLens100K(). RecentPop is hard to beat there.
