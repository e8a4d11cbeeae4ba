"""Checks, then times, every operation and an epoch of every model on a GPU.

With no GPU it runs a small version on the CPU, which tries the script and says nothing of CUDA.
"""

from collections.abc import Callable
from functools import partial
from itertools import product

import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag
from torch_geometric.utils import scatter, softmax

from benchmarks.engine import WIDTH, attention_layers
from benchmarks.graphs import power_law
from benchmarks.peers.pyg import neighbour_sums
from benchmarks.runner import Run, fit_every_row, main, race
from graphrec import ops
from graphrec.datasets import generate
from graphrec.models.registry import built_in_models

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
HEADS = 4

Operation = Callable[..., Tensor]


def _sizes(run: Run) -> list[tuple[int, int]]:
    if DEVICE.type == "cpu":
        return [(500, 5000)]
    return [(70_000, 1_600_000)] + ([] if run.quick else [(1_000_000, 10_000_000)])


def _milliseconds(operation: Operation, inputs: list[Tensor]) -> float:
    grad = torch.randn_like(operation(*inputs))

    def both_ways() -> None:
        torch.autograd.grad(operation(*inputs), inputs, grad)
        if DEVICE.type == "cuda":
            torch.cuda.synchronize()

    return 1000 * race([both_ways], at_least=0.04)[0]


def _check(ours: Operation, reference: Operation, inputs: list[Tensor]) -> float:
    """The largest error of the result and the gradients, relative to their size."""
    wide = [each.detach().double().requires_grad_() for each in inputs]
    found, expected = ours(*inputs), reference(*wide)
    grad = torch.randn_like(found)
    pairs = zip(
        (found, *torch.autograd.grad(found, inputs, grad)),
        (expected, *torch.autograd.grad(expected, wide, grad.double())),
        strict=True,
    )
    error = max(float((a - b).detach().abs().max() / b.detach().abs().max()) for a, b in pairs)
    if not error < (1e-4 if inputs[0].dtype == torch.float32 else 5e-2):
        raise AssertionError(f"a kernel is wrong by {error}")
    return error


def _cases(edge_index: Tensor, nodes: int) -> dict[str, tuple[list[tuple], Operation, Operation]]:
    """For each operation: its inputs' shapes, ours, and the same through PyG's utilities."""
    edges, (source, target) = ops.Adjacency(edge_index, nodes), edge_index
    weight, total = edges.normalized.weight[:, None], partial(scatter, index=target, dim_size=nodes)
    by_node, by_edge = (nodes, HEADS, WIDTH // HEADS), (len(edges), HEADS)
    return {
        "neighbour_sum": (
            [(nodes, WIDTH)],
            partial(ops.neighbour_sum, edges.normalized),
            lambda x: total(x[source] * weight.to(x.dtype)),
        ),
        "neighbour_sum, learnt weights": (
            [by_node, by_edge],
            partial(ops.neighbour_sum, edges),
            lambda x, w: total(x[source] * w[..., None]),
        ),
        "neighbour_mean": (
            [(nodes, WIDTH)],
            partial(ops.neighbour_mean, edges),
            lambda x: total(x[source], reduce="mean"),
        ),
        "edge_dot": (
            [by_node, by_node],
            partial(ops.edge_dot, edges),
            lambda a, b: (a[source] * b[target]).sum(-1),
        ),
        "edge_add": (
            [(nodes, HEADS)] * 2,
            partial(ops.edge_add, edges),
            lambda a, b: a[source] + b[target],
        ),
        "segment_sum": ([by_edge], partial(ops.segment_sum, edges), total),
        "segment_softmax": (
            [by_edge],
            partial(ops.segment_softmax, edges),
            partial(softmax, index=target, num_nodes=nodes),
        ),
    }


def operations(run: Run) -> pd.DataFrame:
    """Milliseconds forward and backward. On a GPU, torch's CSR product is cuSPARSE."""

    def measure(nodes: int, edges: int, name: str, dtype: str) -> dict[str, float]:
        edge_index = power_law(nodes, edges).to(DEVICE)
        shapes, ours, theirs = _cases(edge_index, nodes)[name]
        kind = {"dtype": getattr(torch, dtype), "device": DEVICE, "requires_grad": True}
        inputs = [torch.randn(shape, **kind) for shape in shapes]
        paths = {"ours": ours, "PyG": theirs}
        if (name, dtype) == ("neighbour_sum", "float32"):
            normalized = ops.Adjacency(edge_index, nodes).normalized
            ptr, columns = normalized.rows
            paths |= neighbour_sums(edge_index, nodes)
            paths["embedding_bag"] = lambda x: embedding_bag(
                columns, x, ptr[:-1], mode="sum", per_sample_weights=normalized.row_weight
            )
        error = _check(ours, theirs, inputs)
        return {"error": error} | {k: _milliseconds(path, inputs) for k, path in paths.items()}

    names = _cases(power_law(10, 10), 10)
    return pd.DataFrame(
        run.cell(partial(measure, *size, n, t), on=DEVICE.type, edges=size[1], op=n, dtype=t)
        for size, n, t in product(_sizes(run), names, ("float32", "bfloat16"))
    )


def attention(run: Run) -> pd.DataFrame:
    def measure(nodes: int, edges: int, kind: str) -> dict[str, float]:
        edge_index = power_law(nodes, edges).to(DEVICE)
        x = torch.randn(nodes, WIDTH, device=DEVICE, requires_grad=True)
        ours, theirs = (layer.to(DEVICE) for layer in attention_layers(kind, HEADS))
        ms = (
            _milliseconds(partial(ours, edge_index=ops.Adjacency(edge_index, nodes)), [x]),
            _milliseconds(partial(theirs, edge_index=edge_index), [x]),
        )
        return {"ours ms": ms[0], "PyG ms": ms[1], "ratio": ms[1] / ms[0]}

    return pd.DataFrame(
        run.cell(partial(measure, *size, kind), on=DEVICE.type, edges=size[1], peer=kind)
        for size, kind in product(_sizes(run), ("GATConv", "TransformerConv"))
    )


def epochs(run: Run) -> pd.DataFrame:
    """The second epoch, and a ranking for every user."""
    users = 100 if DEVICE.type == "cpu" else 10_000
    graph = generate(users, users // 2, 30 * users).graph()

    def measure(name: str) -> dict[str, float]:
        recommender = fit_every_row(name, graph, epochs=2, device=DEVICE)
        seconds = recommender.history.seconds.iloc[-1]
        return {"epoch s": seconds, "top 10 s": race([recommender.recommend], 1)[0]}

    return pd.DataFrame(
        run.cell(partial(measure, name), on=DEVICE.type, model=name) for name in built_in_models()
    )


if __name__ == "__main__":
    main("gpu", __doc__, operations, attention, epochs)
