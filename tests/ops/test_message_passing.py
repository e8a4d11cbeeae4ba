"""Every backend against float64 formulas written with plain indexing."""

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.nn.functional import leaky_relu
from torch_geometric.utils import softmax

from graphrec import InputError, ops
from graphrec.ops import Adjacency, backends
from tests.helpers import random_edges

SOURCES, TARGETS = 11, 7
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
needs_no_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="the kernels run compiled")


def summed(edges, messages):
    return messages.new_zeros(TARGETS, *messages.shape[1:]).index_add(0, edges[1], messages)


def attended(edges, value, logits):
    return summed(edges, softmax(logits, edges[1], num_nodes=TARGETS)[..., None] * value[edges[0]])


# An operation, its formula, and its arguments' shapes in sources, targets, edges, heads, width.
CASES = {
    "sum": (ops.neighbour_sum, lambda e, x: summed(e, x[e[0]]), ["sw"]),
    "weighted sum": (
        ops.neighbour_sum,
        lambda e, x, w: summed(e, x[e[0]] * w[:, None]),
        ["sw", "e"],
    ),
    "sum by head": (
        ops.neighbour_sum,
        lambda e, x, w: summed(e, x[e[0]] * w[..., None]),
        ["shw", "eh"],
    ),
    "mean": (
        ops.neighbour_mean,
        lambda e, x: summed(e, x[e[0]]) / e[1].bincount(minlength=TARGETS).clamp(min=1)[:, None],
        ["sw"],
    ),
    "weighted mean": (
        lambda a, x, w: ops.neighbour_mean(a, x, w.exp()),
        lambda e, x, w: attended(e, x, w),
        ["shw", "eh"],
    ),
    "dot": (ops.edge_dot, lambda e, a, b: (a[e[0]] * b[e[1]]).sum(-1), ["shw", "thw"]),
    "add": (ops.edge_add, lambda e, a, b: a[e[0]] + b[e[1]], ["shw", "thw"]),
    "segment sum": (ops.segment_sum, summed, ["ehw"]),
    "softmax": (ops.segment_softmax, lambda e, x: softmax(x, e[1], num_nodes=TARGETS), ["ew"]),
    "additive attention": (
        ops.additive_attention,
        lambda e, v, s, t: attended(e, v, leaky_relu(s[e[0]] + t[e[1]], 0.2)),
        ["shw", "sh", "th"],
    ),
    "dot attention": (
        ops.dot_attention,
        lambda e, v, k, q: attended(e, v, (k[e[0]] * q[e[1]]).sum(-1) / k.shape[-1] ** 0.5),
        ["shw", "shw", "thw"],
    ),
}


def arguments(shapes, edges, heads, width, dtype):
    size = {"s": SOURCES, "t": TARGETS, "e": edges, "h": heads, "w": width}
    return [torch.randn([size[each] for each in shape]).to(dtype) for shape in shapes]


def check(case, edges, heads, width, dtype=torch.float32, device="cpu"):
    operation, formula, shapes = CASES[case]
    given = arguments(shapes, edges.shape[1], heads, width, dtype)
    exact = [x.double().requires_grad_() for x in given]
    ours = [x.to(device).requires_grad_() for x in given]
    expected = formula(edges, *exact)
    found = operation(Adjacency(edges.to(device), (SOURCES, TARGETS)), *ours)
    grad = torch.randn(expected.shape).to(dtype)
    assert found.dtype == dtype
    pairs = zip(
        (found, *torch.autograd.grad(found, ours, grad.to(device))),
        (expected, *torch.autograd.grad(expected, exact, grad.double())),
        strict=True,
    )
    for value, truth in pairs:
        assert value.shape == truth.shape
        error = (value.cpu().double() - truth).norm()
        assert error <= (1e-5 if dtype == torch.float32 else 3e-2) * (truth.norm() + 1e-3)


@pytest.fixture
def interpreted(monkeypatch):
    pytest.importorskip("triton")
    from graphrec.ops.backends import cuda

    monkeypatch.setattr(backends, "backend_for", lambda tensor: cuda)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("heads", "width"), [(1, 1), (1, 64), (3, 5), (4, 16), (2, 70), (18, 2)])
def test_cpu(case, heads, width):
    check(case, random_edges(SOURCES, TARGETS, 40, hub=300), heads, width)


@pytest.mark.parametrize("case", CASES)
def test_cpu_bfloat16(case):
    check(case, random_edges(SOURCES, TARGETS, 40, hub=300), 2, 8, torch.bfloat16)


@pytest.mark.parametrize("case", CASES)
def test_no_edges(case):
    check(case, torch.zeros(2, 0, dtype=torch.long), 2, 3)


@needs_no_gpu
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    ("dtype", "heads", "width"), [(torch.float32, 3, 5), (torch.bfloat16, 1, 70)]
)
def test_triton_in_the_interpreter(interpreted, case, dtype, heads, width):
    check(case, random_edges(SOURCES, TARGETS, 20, hub=270), heads, width, dtype)
    check(case, torch.zeros(2, 0, dtype=torch.long), heads, width, dtype)


@needs_no_gpu
def test_triton_fixed_weights_and_a_split_row_in_float32(interpreted):
    edges = random_edges(SOURCES, TARGETS, 0, hub=1000)
    adjacency = Adjacency(edges, (SOURCES, TARGETS), torch.full((1000,), 0.5))
    # Summing in bfloat16 would stall at 128.
    assert ops.neighbour_sum(adjacency, torch.ones(SOURCES, 2).bfloat16())[1].tolist() == [500, 500]


@needs_gpu
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("heads", "width"), [(1, 1), (3, 5), (4, 16), (2, 70)])
def test_triton_on_a_gpu(case, dtype, heads, width):
    check(case, random_edges(SOURCES, TARGETS, 40, hub=3000), heads, width, dtype, "cuda")


@pytest.mark.parametrize("case", CASES)
def test_first_and_second_derivatives(case):
    operation, _, shapes = CASES[case]
    adjacency = Adjacency(random_edges(SOURCES, TARGETS, 15), (SOURCES, TARGETS), torch.rand(15))
    given = [x.requires_grad_() for x in arguments(shapes, 15, 2, 2, torch.float64)]
    assert gradcheck(lambda *x: operation(adjacency, *x), given)
    assert gradgradcheck(lambda *x: operation(adjacency, *x), given, fast_mode=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_softmax_of_huge_and_masked_logits(dtype):
    adjacency = Adjacency(torch.tensor([[0] * 6, [0, 0, 0, 1, 2, 2]]), 3)
    logits = torch.tensor([1e4, 1e4, -torch.inf, -torch.inf, -1e4, -2e4], dtype=dtype)
    assert ops.segment_softmax(adjacency, logits).tolist() == [0.5, 0.5, 0, 0, 1, 0]


def test_diffusion_is_the_mean_of_powers():
    edges, weight = random_edges(9, 9, 30), torch.rand(30)
    matrix = torch.zeros(9, 9).index_put_((edges[1], edges[0]), weight, accumulate=True)
    adjacency, x = Adjacency(edges, 9, weight), torch.randn(9, 4)
    expected = (x + matrix @ x + matrix @ matrix @ x) / 3
    torch.testing.assert_close(ops.diffuse(adjacency, x, 2), expected)
    assert gradcheck(lambda x: ops.diffuse(adjacency, x, 2), x.double().requires_grad_())


def test_results_do_not_depend_on_the_thread_count(threads):
    adjacency = Adjacency(random_edges(500, 500, 200_000), 500)
    value, key, query = torch.randn(3, 500, 2, 8)
    results = []
    for count in 1, 3:
        threads(count)
        results.append(ops.dot_attention(adjacency, value, key, query))
    assert torch.equal(*results)


@pytest.mark.parametrize(
    "call",
    [
        lambda a: ops.neighbour_sum(a, torch.ones(3, 2)),
        lambda a: ops.neighbour_sum(a, torch.ones(SOURCES, 2), torch.ones(4)),
        lambda a: ops.neighbour_sum(a, torch.ones(SOURCES, 2, 2), torch.ones(5, 3)),
        lambda a: ops.neighbour_sum(a, torch.ones(SOURCES, 2).long()),
        lambda a: ops.edge_dot(a, torch.ones(SOURCES, 2), torch.ones(TARGETS, 3)),
        lambda a: ops.segment_softmax(a, torch.ones(4)),
    ],
)
def test_wrong_shapes_are_refused_before_a_kernel_reads_them(call):
    with pytest.raises(InputError):
        call(Adjacency(random_edges(SOURCES, TARGETS, 5), (SOURCES, TARGETS)))


def test_the_same_as_torch_scatter():
    torch_scatter = pytest.importorskip("torch_scatter")
    edges = random_edges(SOURCES, TARGETS, 40)
    adjacency, values = Adjacency(edges, (SOURCES, TARGETS)), torch.randn(40, 3)
    summed = torch_scatter.scatter_sum(values, edges[1], 0, dim_size=TARGETS)
    torch.testing.assert_close(ops.segment_sum(adjacency, values), summed)
    shares = torch_scatter.scatter_softmax(values, edges[1], 0)
    torch.testing.assert_close(ops.segment_softmax(adjacency, values), shares)


@pytest.mark.parametrize("width", [64, 128, 72])
def test_a_large_product_with_fixed_weights_is_torchs(width):
    edge_index, weight = torch.randint(5000, (2, 12_000)), torch.rand(12_000)
    x, grad = torch.randn(5000, width, requires_grad=True), torch.randn(5000, width)
    found = ops.neighbour_sum(Adjacency(edge_index, 5000, weight), x)
    expected = torch.zeros_like(x).index_add(0, edge_index[1], weight[:, None] * x[edge_index[0]])
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y, x, grad) for y in (found, expected)))
