"""What a PyG user expects of any layer: overriding, hooks, resetting, lazy sizes, compiling."""

import copy
import gc
import pickle
import weakref

import pytest
import torch
from torch.autograd import forward_ad, gradgradcheck
from torch_geometric.nn import to_hetero
from torch_geometric.utils import scatter

from graphrec import InputError, nn
from graphrec.ops import Adjacency, adjacency
from tests.helpers import random_edges
from tests.nn.layers import LAYERS, every_layer

FLOWS = ["source_to_target", "target_to_source"]
compiles = pytest.mark.filterwarnings("ignore::DeprecationWarning:torch")


def with_gradients(call, layer, x, *others):
    out = call(x, *others)
    return out, torch.autograd.grad(out.square().sum(), [x, *layer.parameters()])


def compiled(layer, **options):
    torch.compiler.reset()
    return torch.compile(layer, fullgraph=True, backend="aot_eager", **options)


@every_layer
@pytest.mark.parametrize("flow", FLOWS)
def test_the_kernel_computes_the_plain_definition(make, flow):
    layer, x = make(flow=flow), torch.randn(9, 4, requires_grad=True)
    edges = Adjacency(random_edges(9, 9, 30), 9, torch.rand(30))
    assert layer.is_fused
    fused = with_gradients(layer, layer, x, edges)
    layer.fuse = False
    torch.testing.assert_close(with_gradients(layer, layer, x, edges), fused, atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("name", [name for name in LAYERS if name != "light"])
@pytest.mark.parametrize("fuse", [True, False])
def test_a_bipartite_pair_is_one_graph_in_two_parts(name, fuse):
    layer, opposite = LAYERS[name](), LAYERS[name](flow="target_to_source")
    opposite.load_state_dict(layer.state_dict())
    layer.fuse = opposite.fuse = fuse
    x, edges = torch.randn(14, 4), random_edges(9, 5, 30)
    expected = layer(x, edges + torch.tensor([[0], [9]]))[9:]
    torch.testing.assert_close(layer((x[:9], x[9:]), edges), expected)
    torch.testing.assert_close(opposite((x[9:], x[:9]), edges.flip(0)), expected)


def test_light_conv_refuses_two_kinds_of_node():
    with pytest.raises(InputError, match="not a bipartite pair"):
        nn.LightConv()((torch.ones(9, 4), torch.ones(5, 4)), random_edges(9, 5, 30))
    with pytest.raises(InputError, match="among the 9 nodes"):
        nn.LightConv()(torch.ones(9, 4), Adjacency(random_edges(9, 5, 30), (9, 5)))


def test_a_subclass_gets_what_it_wrote():
    class Difference(nn.NeighbourConv):
        def message(self, x_i, x_j):
            return x_j - x_i

    class Highest(nn.NeighbourConv):
        def aggregate(self, inputs, index, dim_size):
            return scatter(inputs, index, 0, dim_size, "max")

    class Residual(nn.NeighbourConv):
        def update(self, inputs, x):
            return inputs + x

    class Squared(nn.LightConv):
        def message(self, x_j):
            return x_j**2

    class OwnKernel(nn.LightConv):
        def message_and_aggregate(self, adjacency, senders):
            return 2 * senders

    x, edges = torch.tensor([[1.0], [2.0], [4.0]]), torch.tensor([[0, 1, 2], [2, 2, 0]])
    patched = nn.NeighbourConv()
    patched.message = lambda x_j, edge_weight: -x_j
    expected = [
        (Difference(), [3, 0, -5]),
        (Highest(), [4, 0, 2]),
        (Residual(), [5, 2, 7]),
        (Squared(2), [42 / 3, 2 / 3, 265 / 3]),
        (OwnKernel(2), [7 / 3, 14 / 3, 28 / 3]),
        (patched, [-4, 0, -3]),
    ]
    for layer, values in expected:
        assert layer(x, edges).flatten().tolist() == pytest.approx(values)


@every_layer
@pytest.mark.parametrize("step", ["propagate", "message", "aggregate", "message_and_aggregate"])
def test_hooks_fire_until_they_are_removed(make, step):
    layer, x, edges, calls = make(), torch.randn(9, 4), random_edges(9, 9, 30), []
    expected = layer(x, edges)
    before = getattr(layer, f"register_{step}_forward_pre_hook")(lambda *_: calls.append(1))
    torch.testing.assert_close(layer(x, edges), expected)
    assert len(calls) == getattr(layer, "layers", 1)
    before.remove()
    after = getattr(layer, f"register_{step}_forward_hook")(lambda _, __, out: 0 * out)
    for each in layer, copy.deepcopy(layer):
        assert not torch.allclose(each(x, edges), expected)
    after.remove()
    assert layer.is_fused and torch.equal(layer(x, edges), expected)


@every_layer
def test_a_pickled_layer_is_still_fused(make):
    layer, x, edges = make(), torch.randn(9, 4), random_edges(9, 9, 30)
    restored = pickle.loads(pickle.dumps(layer))
    assert restored.is_fused and torch.equal(restored(x, edges), layer(x, edges))


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.AdditiveAttentionConv((64, 48), 32, heads=16),
        lambda: nn.DotAttentionConv(64, 32, heads=2),
        lambda: nn.MemoryAttentionConv(64, hidden=512),
        lambda: nn.GatedAttentionConv(512),
        lambda: nn.RatingConv(8),
        lambda: nn.DriftEncoder(8, 128, 512),
        lambda: nn.Tower(64, [64, 32], "scaled"),
    ],
)
def test_resetting_draws_every_parameter_as_at_first(make):
    layer, fresh = make(), make()
    for weight in layer.parameters():
        weight.data.fill_(7)
    layer.reset_parameters()
    for ours, theirs in zip(layer.parameters(), fresh.parameters(), strict=True):
        spread = theirs.std().item()
        assert ours.mean().item() == pytest.approx(theirs.mean().item(), abs=0.25 * spread)
        assert ours.std().item() == pytest.approx(spread, rel=0.15)


@pytest.mark.parametrize("cls", [nn.AdditiveAttentionConv, nn.DotAttentionConv])
@pytest.mark.parametrize(("lazy", "known"), [(-1, 4), ((-1, -1), (4, 6))])
def test_lazy_sizes(cls, lazy, known):
    x = torch.randn(9, 4) if lazy == -1 else (torch.randn(9, 4), torch.randn(9, 6))
    layer, sized, loaded = (cls(each, 3, heads=2) for each in (lazy, known, lazy))
    edges = random_edges(9, 9, 30)
    out = layer(x, edges)
    for other in sized, loaded:
        other.load_state_dict(layer.state_dict())
        assert torch.equal(other(x, edges), out)


def test_to_hetero():
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.first = nn.AdditiveAttentionConv((-1, -1), 2, heads=2)
            self.second = nn.GatedAttentionConv(4, heads=2)

        def forward(self, x, edge_index):
            return self.second(self.first(x, edge_index), edge_index)

    rates, rated_by = ("user", "rates", "item"), ("item", "rev", "user")
    x = {"user": torch.randn(9, 3), "item": torch.randn(5, 6)}
    edges = {rates: random_edges(9, 5, 20), rated_by: random_edges(5, 9, 20)}
    model = to_hetero(Model(), (list(x), list(edges)))
    out = model(x, edges)
    item = model.first.user__rates__item((x["user"], x["item"]), edges[rates])
    user = model.first.item__rev__user((x["item"], x["user"]), edges[rated_by])
    one, other = model.second.values()
    torch.testing.assert_close(out["item"], one((user, item), edges[rates]))
    assert not torch.equal(one.memory.keys, other.memory.keys)


@compiles
@pytest.mark.parametrize("name", [name for name in LAYERS if name != "gated, self"])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_compiling_the_whole_graph(name, is_sorted):
    layer = LAYERS[name](flow=FLOWS[is_sorted])
    fast = compiled(layer, dynamic=True)
    for nodes, count in (9, 30), (12, 41):
        x, edges = torch.randn(nodes, 4, requires_grad=True), random_edges(nodes, nodes, count)
        edges = Adjacency(edges, nodes, torch.rand(count)) if is_sorted else edges
        expected = with_gradients(layer, layer, x, edges)
        torch.testing.assert_close(with_gradients(fast, layer, x, edges), expected)


@compiles
def test_compiling_rating_conv_and_a_subclass():
    class Difference(nn.NeighbourConv):
        def message(self, x_i, x_j):
            return x_j - x_i

    x, edges = torch.randn(9, 3, 4, requires_grad=True), random_edges(9, 9, 30)
    for layer, *others in (Difference(),), (nn.RatingConv(4), torch.randint(3, (30,))):
        fast, given = compiled(layer), (layer, x, edges, *others)
        torch.testing.assert_close(with_gradients(fast, *given), with_gradients(layer, *given))
    with pytest.raises(InputError):
        fast(x, edges, torch.full((30,), 3))


@compiles
def test_what_cannot_be_traced_breaks_the_graph():
    def run(x, edge_index):
        return layer(x, Adjacency(edge_index, 9))

    layer, x = LAYERS["gated, self"](), torch.randn(9, 4)
    torch.compiler.reset()
    with torch.no_grad():
        for edges in random_edges(9, 9, 30), random_edges(9, 9, 30):
            found = torch.compile(run, backend="aot_eager")(x, edges)
            torch.testing.assert_close(found, run(x, edges))


@compiles
def test_a_compiled_layer_sorts_once_and_keeps_no_edges(monkeypatch):
    def step(edges):
        sorts.clear()
        fast(x, edges).sum().backward()
        return len(sorts)

    sorts, sort = [], adjacency._sorted
    monkeypatch.setattr(adjacency, "_sorted", lambda *given: sorts.append(1) or sort(*given))
    fast, x = compiled(nn.LightConv(2)), torch.randn(9, 4, requires_grad=True)
    edges = Adjacency(random_edges(9, 9, 30), 9)
    assert [step(edges), step(edges), step(edges.edge_index)] == [2, 0, 2]

    expected = torch.autograd.grad(fast(x, edges).sum(), x)
    edges = Adjacency(edges.edge_index, 9)
    out, alive = fast(x, edges), weakref.ref(edges)
    del edges
    gc.collect()
    assert alive() is None
    torch.testing.assert_close(torch.autograd.grad(out.sum(), x), expected)


@every_layer
def test_second_derivatives(make):
    layer, edges = make().double(), random_edges(6, 6, 14)
    x = torch.randn(6, 4).double().requires_grad_()
    assert gradgradcheck(lambda x: layer(x, edges), x, fast_mode=True)


@pytest.mark.filterwarnings("ignore:`torch.jit.script`")  # torch's forward mode uses it
@every_layer
def test_function_transforms_are_refused_and_never_zero(make):
    layer, x, edges = make(), torch.randn(9, 4), random_edges(9, 9, 30)

    def dual(call):
        with forward_ad.dual_level():
            return call(forward_ad.make_dual(x, x))

    transforms = [
        lambda call: torch.func.grad(lambda x: call(x).sum())(x),
        lambda call: torch.func.jvp(call, (x,), (x,)),
        lambda call: torch.func.vmap(call)(x[None]),
        dual,
    ]
    for transform in transforms:
        with pytest.raises((RuntimeError, NotImplementedError)):
            transform(lambda x: layer(x, edges))


@compiles
@pytest.mark.filterwarnings("ignore:`torch.jit.script`")
def test_compiled_function_transforms_are_refused_too():
    def dual(x):
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(layer(forward_ad.make_dual(x, x), edges)).tangent

    layer, x, edges = nn.NeighbourConv(), torch.randn(9, 4), random_edges(9, 9, 30)
    first = torch.func.grad(lambda x: layer(x, edges).square().sum())
    for transformed in torch.func.grad(lambda x: first(x).sum()), dual:
        with pytest.raises(RuntimeError, match="operations over edges"):
            compiled(transformed)(x)
