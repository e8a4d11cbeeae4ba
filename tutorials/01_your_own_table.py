"""From your own table to recommendations."""

# %% A file as a shop might export it. Yours needs only a user and an item in each row.
import matplotlib.pyplot as plt

import graphrec
from graphrec.datasets import generate

orders = generate(users=400, items=200, events=6000, drift=0).interactions[["user", "item"]]
orders.columns = ["Customer ID", "Product"]
orders.to_csv("orders.csv", sep=";", index=False)

# %% The separator and the columns are found. Where they are unclear, `columns=` names them.
graph = graphrec.build_graph("orders.csv")
train, valid, test = graphrec.split(graph)

# %% "auto" tries the models that suit the data, and keeps the best on the validation part.
recommender = graphrec.fit("auto", train, valid=valid)
print(recommender.choice)

# %% The test part has played no part so far, so these figures are fair.
print(graphrec.evaluate(recommender, test, metrics=["recall", "ndcg"]))

lengths = [1, 2, 5, 10, 20, 50]
figure, axes = plt.subplots()
for name, each in {
    "auto": recommender,
    "ItemPop": graphrec.fit("ItemPop", train, valid=valid),
}.items():
    recall = graphrec.evaluate(each, test, metrics="recall", k=lengths)
    axes.plot(lengths, list(recall.values()), "o-", label=name)
axes.set(xlabel="length of the list", ylabel="share of later orders found")
axes.legend()
figure.savefig("recall.png")

# %% To deploy, repeat the choice on every row, and save one file.
recommender.refit(graph).save("shop.graphrec")
served = graphrec.load("shop.graphrec")

print(served.recommend(["user1", "user2"], k=3, deny=["item7"]))
print(served.recommend_for(items=["item3", "item8"], k=3))  # a visitor with a basket
print(served.similar_items("item3", k=3))

# %% With real data: (graph,) = graphrec.datasets.MovieLens100K()
