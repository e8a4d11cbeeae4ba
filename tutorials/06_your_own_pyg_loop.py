"""Our sampler, layer and loss in your own PyG loop, with no compiled extension."""

# %% A graph from `build_graph` is a plain HeteroData. Messages need edges in both directions.
import matplotlib.pyplot as plt
import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData
from torch_geometric.loader import LinkLoader
from torch_geometric.nn import HeteroConv

import graphrec
from graphrec.data import RATES
from graphrec.datasets import generate
from graphrec.nn import AdditiveAttentionConv, bpr_loss
from graphrec.ops import Rows, top_k_dot
from graphrec.samplers import NeighbourSampler
from graphrec.transforms import AddReverseEdges

torch.manual_seed(0)
likes = generate(users=400, items=200, events=8000, drift=0).interactions[["user", "item"]]
train, test = graphrec.split(graphrec.build_graph(likes), sizes=(0.8, 0.2))
train = AddReverseEdges()(train)

# %% The sampler hides each batch's targets, and never draws a user's own item as a negative.
sampler = NeighbourSampler(train, fanouts=[10])
targets = (RATES, train[RATES].edge_index)
loader = LinkLoader(
    sampler.graph, sampler, targets, neg_sampling="triplet", batch_size=512, shuffle=True
)


# %% The layer is a MessagePassing module, so it fits wherever GATConv does.
class Encoder(nn.Module):
    def __init__(self, graph: HeteroData, width: int = 32) -> None:
        super().__init__()
        sizes = {kind: graph[kind].num_nodes for kind in graph.node_types}
        self.own = nn.ParameterDict({kind: 0.1 * torch.randn(sizes[kind], width) for kind in sizes})
        layers = {
            kind: AdditiveAttentionConv((width, width), width // 4, heads=4)
            for kind in graph.edge_types
        }
        self.attend = HeteroConv(layers)

    def forward(self, graph: HeteroData) -> dict[str, Tensor]:
        x = {kind: table[graph[kind].get("n_id", slice(None))] for kind, table in self.own.items()}
        heard = self.attend(x, graph.edge_index_dict)
        return {kind: x[kind] + heard[kind] for kind in x}


# %% `top_k_dot` ranks in tiles, so users times items never has to fit in memory.
encoder, recalls = Encoder(train), []
optimizer = torch.optim.Adam(encoder.parameters(), lr=0.005)
users = train["user"].num_nodes
seen, wanted = (Rows.from_pairs(*part[RATES].edge_index, users) for part in (train, test))

for _ in range(10):
    for batch in loader:
        x = encoder(batch)
        user = x["user"][batch["user"].src_index]
        liked, other = (
            x["item"][batch["item"].dst_pos_index],
            x["item"][batch["item"].dst_neg_index],
        )
        optimizer.zero_grad()
        bpr_loss((user * liked).sum(1), (user * other).sum(1, keepdim=True)).backward()
        optimizer.step()
    with torch.no_grad():
        x = encoder(train)
    _, lists = top_k_dot(x["user"], x["item"], 10, exclude=seen)
    recalls.append(wanted.holds(torch.arange(users)[:, None], lists).sum() / len(wanted.columns))
print(f"the top ten hold {recalls[-1]:.0%} of the held-out likes")

figure, axes = plt.subplots()
axes.plot(range(1, len(recalls) + 1), recalls, "o-")
axes.set(xlabel="epoch", ylabel="held-out likes in the top ten")
figure.savefig("own_loop.png")

# %% With real data: train, test = graphrec.datasets.Gowalla()
