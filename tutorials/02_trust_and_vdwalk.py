"""Trust, VDWalk, and ratings for users who have given none."""

# %% Users belong to circles that share a taste, and mostly trust their own circle.
from itertools import pairwise

import matplotlib.pyplot as plt
import networkx as nx

import graphrec
from graphrec.data import SIMILAR, TRUSTS
from graphrec.datasets import generate
from graphrec.models import ARMF, BiasedMF
from graphrec.samplers import VDWalk
from graphrec.transforms import PseudoSimilar, SimilarFriends

tables = generate(users=150, items=120, events=4000, groups=4, friends=4, drift=0)
graph = graphrec.build_graph(tables.interactions, trust=tables.trust)

# %% ARMF joins trust with who rated the same items. VDWalk prefers users that it has not visited,
# and those whose walks are alike become similar friends.
network = PseudoSimilar(seed=0)(graph)
walk = VDWalk(walks=1, length=12)(network, start=[0], seed=0)[0].tolist()
user, friend = SimilarFriends(VDWalk(), friends=10, seed=0)(network)[SIMILAR].edge_index
print("a walk from user0:", graph["user"].raw_id[walk])
print("their similar friends:", graph["user"].raw_id[friend[user == 0]])

trust = nx.Graph(graph[TRUSTS].edge_index.T.tolist())
place = nx.spring_layout(trust, seed=0)
figure, axes = plt.subplots(figsize=(8, 7))
nx.draw(trust, place, axes, node_size=25, node_color="grey", edge_color="gainsboro")
nx.draw_networkx_edges(trust, place, list(pairwise(walk)), edge_color="tab:blue", ax=axes)
nx.draw_networkx_nodes(trust, place, friend[user == 0].tolist(), 70, "tab:orange", ax=axes)
nx.draw_networkx_nodes(trust, place, [0], 140, "tab:red", ax=axes)
axes.set_title("Trust, one walk from user0 (red), and their similar friends (orange)")
figure.savefig("network.png")

# %% Take away all the ratings of a fifth of the users. Only trust can now tell their taste.
ratings = tables.interactions
is_cold = ratings.user.isin(graph["user"].raw_id[::5])
train = graphrec.build_graph(ratings[~is_cold], trust=tables.trust)
print(graphrec.compare([ARMF(), BiasedMF()], train, test=graphrec.build_graph(ratings[is_cold])))

# %% The same holds for someone who signs up today and names two friends.
print(graphrec.fit(ARMF(), graph).recommend_for(friends=["user1", "user2"], k=3))

# %% With real data: (graph,) = graphrec.datasets.FilmTrust(). Expect trust to add far less there.
