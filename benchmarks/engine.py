"""Aggregation, attention and top-k on the CPU, beside PyG, torch, torch-scatter and implicit."""

from collections.abc import Callable
from functools import partial
from itertools import product

import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding
from torch_geometric import nn as pyg

from benchmarks.graphs import power_law, undirected
from benchmarks.peers.pyg import Sum, neighbour_sums
from benchmarks.runner import Run, main, peak_bytes, race
from graphrec.data import RATES, Sizes
from graphrec.datasets import Gowalla, LastFM
from graphrec.nn import AdditiveAttentionConv, DotAttentionConv, LightConv, bpr_loss
from graphrec.ops import Adjacency, Rows, top_k_dot

WIDTH, LAYERS, BATCH = 64, 3, 2048
DATA = {"Gowalla": Gowalla, "Last.FM": LastFM}


def _smoothed(neighbour_sum: Sum, x: Tensor) -> Tensor:
    total = x
    for _ in range(LAYERS):
        x = neighbour_sum(x)
        total = total + x
    return total / (LAYERS + 1)


def _step(table: nn.Parameter, encode: Sum, triples: Tensor) -> Callable[[], None]:
    """Everything but the encoder is the same for all, fused Adam included."""
    optimizer = torch.optim.Adam([table], fused=True)

    def step() -> None:
        optimizer.zero_grad()
        user, liked, other = embedding(triples, encode(table))
        bpr_loss((user * liked).sum(1), (user * other).sum(1, keepdim=True)).backward()
        optimizer.step()

    return step


def light_gcn_steps(likes: Tensor, users: int, items: int) -> dict[str, Callable[[], None]]:
    """A training step by each way to aggregate, on the device of ``likes``."""
    edge_index, nodes = undirected(likes, users), users + items
    chosen = edge_index[:, torch.randint(likes.shape[1], (BATCH,))]
    triples = torch.cat([chosen, users + torch.randint(items, (1, BATCH), device=likes.device)])
    model = pyg.LightGCN(nodes, WIDTH, LAYERS).to(likes.device)
    table, sums = model.embedding.weight, neighbour_sums(edge_index, nodes)
    encoders = {
        "graphrec": partial(LightConv(LAYERS), edge_index=Adjacency(edge_index, nodes)),
        **{name: partial(_smoothed, each) for name, each in sums.items()},
        "PyG LightGCN": lambda _: model.get_embedding(edge_index),
    }
    for encode in encoders.values():
        torch.testing.assert_close(encode(table), encoders["graphrec"](table))
    return {name: _step(table, each, triples) for name, each in encoders.items()}


def light_gcn_step(run: Run) -> pd.DataFrame:
    def measure(data: str) -> dict[str, float]:
        graph = DATA[data]()[0]
        steps = light_gcn_steps(graph[RATES].edge_index, *Sizes.of(graph)[:2])
        seconds = race(list(steps.values()), at_least=0.5)
        return {name: 1000 * each for name, each in zip(steps, seconds, strict=True)}

    rows = [run.cell(partial(measure, data), data=data) for data in DATA]
    table = pd.DataFrame(rows).drop(columns="section").melt("data", None, "ms a step of", "ms")
    ours = table[table["ms a step of"] == "graphrec"].set_index("data").ms
    return table.assign(ratio=table.ms / table.data.map(ours)).sort_values(["data", "ms"])


def attention_layers(kind: str, heads: int) -> tuple[nn.Module, nn.Module]:
    """Ours, and PyG's set up to compute the same."""
    shape = (WIDTH, WIDTH // heads, heads)
    if kind == "GATConv":
        return AdditiveAttentionConv(*shape), pyg.GATConv(*shape, add_self_loops=False, bias=False)
    return DotAttentionConv(*shape), pyg.TransformerConv(*shape, root_weight=False, bias=False)


def attention(run: Run) -> pd.DataFrame:
    """Forward and backward through a whole layer, its linear maps included."""

    def measure(data: str, kind: str, heads: int) -> dict[str, float]:
        if data == "Gowalla":
            graph = Gowalla()[0]
            edge_index = undirected(graph[RATES].edge_index, graph["user"].num_nodes)
        else:
            edge_index = power_law(
                *{"power law": (70_000, 1_600_000), "small": (3000, 50_000)}[data]
            )
        x = torch.randn(int(edge_index.max()) + 1, WIDTH, requires_grad=True)
        grad, (ours, theirs) = torch.randn_like(x), attention_layers(kind, heads)
        ways = (ours, Adjacency(edge_index, len(x))), (theirs, edge_index), (ours, edge_index)
        passes = [lambda layer=layer, e=edges: layer(x, e).backward(grad) for layer, edges in ways]
        ms = [1000 * each for each in race(passes, rounds=7, at_least=0.6)]
        mb = [peak_bytes(work) / 1e6 for work in passes[:2]]
        return {
            "ours ms": ms[0],
            "PyG ms": ms[1],
            "ratio": ms[1] / ms[0],
            "ours MB": mb[0],
            "PyG MB": mb[1],
            "ours ms, plain edge_index": ms[2],
        }

    layers = [("GATConv", 1), ("GATConv", 4), ("TransformerConv", 4)]
    cells = product(["Gowalla"] if run.quick else ["Gowalla", "power law", "small"], layers)
    return pd.DataFrame(
        [
            run.cell(partial(measure, d, *each), data=d, peer=each[0], heads=each[1])
            for d, each in cells
        ]
    )


def top_20(run: Run) -> pd.DataFrame:
    """For every user, with seen items masked, from the same trained vectors."""
    from benchmarks.peers.ranking import implicit_als, implicit_top, matrix

    def measure(data: str) -> dict[str, float]:
        graph = DATA[data]()[0]
        user, item, _ = implicit_als(graph, epochs=3)
        seen = Rows.from_pairs(*graph[RATES].edge_index, len(user))
        ours = partial(top_k_dot, user, item, 20, exclude=seen)
        theirs = partial(implicit_top, user, item, matrix(graph), 20)
        ms = [1000 * each for each in race([ours, theirs], at_least=0.5)]
        return {
            "ours ms": ms[0],
            "implicit ms": ms[1],
            "ratio": ms[1] / ms[0],
            "same items": float((ours()[1].numpy() == theirs()).mean()),
            "ours MB": peak_bytes(ours) / 1e6,
            "all scores MB": 4 * len(user) * len(item) / 1e6,
        }

    return pd.DataFrame([run.cell(partial(measure, data), data=data) for data in DATA])


if __name__ == "__main__":
    main("engine", __doc__, light_gcn_step, attention, top_20)
