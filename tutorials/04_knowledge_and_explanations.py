"""A knowledge graph, items that nobody has liked yet, and explanations."""

# %% Triples say who made each work and what its genre is. Links say which work an item is.
import graphrec
from graphrec.datasets import generate
from graphrec.models import KGCMC

tables = generate(users=400, items=200, events=6000, groups=5, drift=0)
print(tables.knowledge.sample(3, random_state=0), tables.links.head(2), sep="\n")

# %% Twenty items are new: they are in the knowledge graph, and have no interaction.
new_items = tables.links.item[:20]
likes = tables.interactions[["user", "item"]]
is_new = likes.item.isin(new_items)
graph = graphrec.build_graph(likes[~is_new], knowledge=tables.knowledge, links=tables.links)
recommender = graphrec.fit(KGCMC(), graph)

# %% Their facts alone place them. Three drawn by chance would hold 15% of the later likes.
lists = recommender.recommend(k=3, allow=new_items)
found = likes[is_new].merge(lists, on=["user", "item"])
print(f"each user's top three new items hold {len(found) / is_new.sum():.0%} of their likes")

# %% An effect is how far the score would fall without that edge. A negative one holds it back.
item = lists.query("user == 'user1'").item.iloc[0]
explanation = recommender.explain("user1", item, k=6)
print(explanation)
explanation.draw().figure.savefig("explanation.png")  # explanation.graph is a networkx graph

# %% A table of genres does as well as triples: build_graph(likes, items="films.csv").
# With real data: train, valid, test = graphrec.datasets.LastFMCGAT()
