"""On a GPU, in under eight minutes: checks the kernels, races them, and fits every model.

With no GPU it runs a small version on the CPU, which tries the script and says nothing of CUDA.
"""

from collections.abc import Callable, Mapping
from functools import cache, partial
from itertools import product
from typing import Any

import pandas as pd
import torch
from torch import Tensor
from torch_geometric.utils import scatter, softmax

import graphrec
from benchmarks.engine import WIDTH, attention_layers, light_gcn_steps
from benchmarks.graphs import power_law
from benchmarks.peers.pyg import KEPT_CSR, neighbour_sums
from benchmarks.runner import Run, fit_every_row, main, race, timed
from graphrec import ops
from graphrec.datasets import Gowalla, generate
from graphrec.models.registry import built_in_models

IS_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if IS_GPU else "cpu")
HEADS = 4
NODES = {1_600_000: 70_000, 10_000_000: 1_000_000} if IS_GPU else {5000: 500}  # by edges
SMALL = min(NODES)

_CALLS = 10  # between two waits, as in training, where the host runs ahead of the GPU

Operation = Callable[..., Tensor]


@cache
def _edges(count: int) -> Tensor:
    return power_law(NODES[count], count).to(DEVICE)


def _sizes(run: Run) -> list[int]:
    return [SMALL] if run.quick else list(NODES)


def _inputs(shapes: list[tuple], dtype: torch.dtype = torch.float32) -> list[Tensor]:
    return [torch.randn(each, dtype=dtype, device=DEVICE, requires_grad=True) for each in shapes]


def _milliseconds(works: Mapping[str, Callable[[], Any]]) -> dict[str, float]:
    def burst(work: Callable[[], Any]) -> None:
        for _ in range(_CALLS):
            work()
        if IS_GPU:
            torch.cuda.synchronize()

    seconds = race([partial(burst, work) for work in works.values()], at_least=0.02)
    return {name: 1000 * each / _CALLS for name, each in zip(works, seconds, strict=True)}


def _both_ways(operation: Operation, inputs: list[Tensor]) -> Callable[[], Any]:
    grad = torch.randn_like(operation(*inputs))
    return lambda: torch.autograd.grad(operation(*inputs), inputs, grad)


def _with_gradients(operation: Operation, inputs: list[Tensor], grad: Tensor) -> list[Tensor]:
    result = operation(*inputs)
    return [result.detach(), *torch.autograd.grad(result, inputs, grad.to(result.dtype))]


@cache
def _cases(count: int) -> dict[str, tuple[list[tuple], Operation, Operation]]:
    """For each operation: its inputs' shapes, ours, and the same through PyG's utilities."""
    edge_index, nodes = _edges(count), NODES[count]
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


def correctness(run: Run) -> pd.DataFrame:
    """The worst relative error of a result and its gradients, against PyG in float64."""

    def measure(name: str) -> dict[str, float]:
        (shapes, ours, reference), errors = _cases(SMALL)[name], {}
        for dtype, most in ("float32", 1e-5), ("bfloat16", 2e-2):
            inputs = _inputs(shapes, getattr(torch, dtype))
            grad, wide = torch.randn_like(ours(*inputs)), [each.double() for each in inputs]
            found, again = (_with_gradients(ours, inputs, grad) for _ in range(2))
            pairs = zip(found, _with_gradients(reference, wide, grad), strict=True)
            errors[dtype] = float(torch.stack([(a - b).norm() / b.norm() for a, b in pairs]).max())
            if IS_GPU and not (errors[dtype] < most and all(map(torch.equal, found, again))):
                raise AssertionError(f"{name} in {dtype} varies, or is wrong by {errors[dtype]}")
        return errors

    return pd.DataFrame(
        run.cell(partial(measure, name), on=DEVICE.type, operation=name) for name in _cases(SMALL)
    )


def sparse_product(run: Run) -> pd.DataFrame:
    """The share is the bytes of the rows gathered and written in a second, over those of a copy.

    It passes 1 where the cache holds the rows.
    """

    def measure(edges: int, width: int) -> dict[str, float]:
        index, nodes = _edges(edges), NODES[edges]
        x, large = torch.randn(nodes, width, device=DEVICE), torch.randn(50 * SMALL, device=DEVICE)
        peers = neighbour_sums(index, nodes)
        ways = {
            "ours ms": partial(ops.neighbour_sum, ops.Adjacency(index, nodes).normalized),
            "cuSPARSE ms": peers[KEPT_CSR],
            "PyG ms": _cases(edges)["neighbour_sum"][2],
        }
        torch.testing.assert_close(ways["ours ms"](x), ways["cuSPARSE ms"](x))
        ms = _milliseconds({name: partial(way, x) for name, way in ways.items()})
        rate = 2 * large.nbytes / _milliseconds({"copy": large.clone})["copy"]
        return ms | {
            "times cuSPARSE": ms["cuSPARSE ms"] / ms["ours ms"],
            "share of bandwidth": 4 * width * (edges + nodes) / ms["ours ms"] / rate,
        }

    return pd.DataFrame(
        run.cell(partial(measure, edges, width), on=DEVICE.type, edges=edges, width=width)
        for edges, width in product(_sizes(run), (4, WIDTH, 256))
    )


def operations(run: Run) -> pd.DataFrame:
    """Forward and backward. The attention layers include their linear maps."""
    layers = ("GATConv", "TransformerConv")

    def measure(edges: int, name: str) -> dict[str, float]:
        if name in layers:
            index, shapes = _edges(edges), [(NODES[edges], WIDTH)]
            layer, peer = (each.to(DEVICE) for each in attention_layers(name, HEADS))
            ours: Operation = partial(layer, edge_index=ops.Adjacency(index, NODES[edges]))
            theirs: Operation = partial(peer, edge_index=index)
        else:
            shapes, ours, theirs = _cases(edges)[name]
        inputs = _inputs(shapes)
        return _milliseconds({"ours": _both_ways(ours, inputs), "PyG": _both_ways(theirs, inputs)})

    return pd.DataFrame(
        run.cell(partial(measure, edges, name), on=DEVICE.type, edges=edges, operation=name)
        for edges, name in product(_sizes(run), [*_cases(SMALL), *layers])
    )


def light_gcn_step(run: Run) -> pd.DataFrame:
    """Milliseconds. Each like is an edge in both directions."""

    def measure(likes: int) -> dict[str, float]:
        return _milliseconds(light_gcn_steps(_edges(likes), NODES[likes], NODES[likes]))

    return pd.DataFrame(
        run.cell(partial(measure, likes), on=DEVICE.type, likes=likes) for likes in _sizes(run)
    )


def fits(run: Run) -> pd.DataFrame:
    """Whole fits with default settings on Gowalla's published split, stopped on validation data."""

    def measure(name: str) -> dict[str, float]:
        whole, test = Gowalla() if IS_GPU else graphrec.split(generate(100, 50, 3000).graph())[::2]
        fitted, seconds = timed(lambda: graphrec.fit(name, whole, device=DEVICE))
        result, ranking = timed(lambda: graphrec.evaluate(fitted, test, metrics=["recall@20"]))
        return {"fit s": seconds, "evaluation s": ranking, "recall@20": result["recall@20"]}

    names = ["IALS"] if run.quick else ["IALS", "EASE", "LightGCN", "MAMF"]
    return pd.DataFrame(run.cell(partial(measure, n), on=DEVICE.type, model=n) for n in names)


def epochs(run: Run) -> pd.DataFrame:
    """Every model's second epoch on generated data, and a ranking for every user."""
    users = 10_000 if IS_GPU else 100
    graph = generate(users, users // 2, 30 * users).graph()

    def measure(name: str) -> dict[str, float]:
        recommender = fit_every_row(name, graph, epochs=2, device=DEVICE)
        seconds = recommender.history.seconds.iloc[-1]
        return {"epoch ms": 1000 * seconds, "top 10 ms": 1000 * race([recommender.recommend], 1)[0]}

    return pd.DataFrame(
        run.cell(partial(measure, name), on=DEVICE.type, model=name) for name in built_in_models()
    )


if __name__ == "__main__":
    main("gpu", __doc__, correctness, sparse_product, operations, light_gcn_step, fits, epochs)
