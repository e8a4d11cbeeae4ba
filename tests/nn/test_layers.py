import pytest
import torch
from torch.autograd import gradcheck
from torch.func import functional_call
from torch_geometric.explain.algorithm.utils import set_masks
from torch_geometric.nn import GATConv, HeteroConv, LGConv, MessagePassing, TransformerConv

from graphrec import nn
from graphrec.ops import Adjacency
from tests.helpers import random_edges
from tests.nn.layers import LAYERS, every_layer


@every_layer
def test_an_edge_index_an_adjacency_and_the_opposite_flow_agree(make):
    layer, opposite = make(), make(flow="target_to_source")
    opposite.load_state_dict(layer.state_dict())
    x, edges = torch.randn(9, 4), random_edges(9, 9, 30)
    assert isinstance(layer, MessagePassing)
    torch.testing.assert_close(layer(x, Adjacency(edges, 9)), layer(x, edges))
    torch.testing.assert_close(opposite(x, edges.flip(0)), layer(x, edges))


@every_layer
def test_gradcheck(make):
    layer, edges = make().double(), random_edges(6, 6, 14)
    names = [name for name, _ in layer.named_parameters()]

    def run(x, *weights):
        return functional_call(layer, dict(zip(names, weights, strict=True)), (x, edges))

    assert gradcheck(run, (torch.randn(6, 4).double().requires_grad_(), *layer.parameters()))


@pytest.mark.parametrize("name", ["sum", "mean", "deviation", "distance"])
def test_gradcheck_of_edge_weights(name):
    layer, edges = LAYERS[name](), random_edges(6, 6, 14)
    given = [torch.rand(shape).double().requires_grad_() for shape in ((6, 4), (14,))]
    assert gradcheck(lambda x, weight: layer(x, edges, weight), given)


@every_layer
@pytest.mark.parametrize("flow", ["source_to_target", "target_to_source"])
def test_pygs_explanation_masks_apply(make, flow):
    layer, x, edges = make(flow=flow), torch.randn(9, 4), random_edges(9, 9, 30)
    expected, mask = layer(x, edges), torch.ones(30, requires_grad=True)
    set_masks(layer, mask, edges, apply_sigmoid=False)
    found = layer(x, edges)
    torch.testing.assert_close(found, expected)
    assert torch.autograd.grad(found.square().sum(), mask)[0].any()


def test_in_hetero_conv():
    rates, trusts = ("user", "rates", "item"), ("user", "trusts", "user")
    rated_by = ("item", "rev_rates", "user")
    layers = {
        rates: nn.AdditiveAttentionConv((4, 6), 2, heads=2),
        rated_by: nn.DotAttentionConv((6, 4), 2, heads=2),
        trusts: nn.NeighbourConv("mean"),
    }
    x = {"user": torch.randn(9, 4), "item": torch.randn(5, 6)}
    edges = {
        rates: random_edges(9, 5, 20),
        rated_by: random_edges(5, 9, 20),
        trusts: random_edges(9, 9, 12),
    }
    weight = torch.rand(12)
    out = HeteroConv(layers)(x, edges, edge_weight_dict={trusts: weight})
    assert out["item"].shape == (5, 4)
    messages = layers[rated_by]((x["item"], x["user"]), edges[rated_by])
    torch.testing.assert_close(
        out["user"], messages + layers[trusts](x["user"], edges[trusts], weight)
    )


def test_the_same_as_pygs_layers():
    x, edges = torch.randn(9, 4), random_edges(9, 9, 30)
    ours, theirs = LAYERS["additive"](), GATConv(4, 3, 2, add_self_loops=False, bias=False)
    theirs.lin.weight.data = ours.value.weight
    theirs.att_src.data, theirs.att_dst.data = (
        ours.source_attention[None],
        ours.target_attention[None],
    )
    torch.testing.assert_close(ours(x, edges), theirs(x, edges))

    ours, theirs = LAYERS["dot"](), TransformerConv(4, 3, 2, root_weight=False, bias=False)
    for name in "key", "query", "value":
        getattr(theirs, f"lin_{name}").weight.data = getattr(ours, name).weight
    torch.testing.assert_close(ours(x, edges), theirs(x, edges))

    both = torch.cat([edges, edges.flip(0)], 1)
    once = LGConv()(x, both)
    torch.testing.assert_close(nn.LightConv(2)(x, both), (x + once + LGConv()(once, both)) / 3)


def test_a_user_receives_from_those_they_trust_along_flipped_edges():
    x, zero_trusts_one = torch.tensor([[1.0], [4.0]]), torch.tensor([[0], [1]])
    assert nn.SocialDeviation()(x, zero_trusts_one.flip(0)).tolist() == [[-3], [0]]
    assert nn.SocialDistance()(x, zero_trusts_one.flip(0), torch.tensor([2.0])).tolist() == [18, 0]


@pytest.mark.parametrize("name", ["mean", "light", "additive", "dot"])
def test_no_tensor_of_edges_by_width_is_made(name):
    layer = {"additive": nn.AdditiveAttentionConv, "dot": nn.DotAttentionConv}.get(name)
    layer = LAYERS[name]() if layer is None else layer(64, 32, heads=2)
    x, edges = torch.randn(50, 64, requires_grad=True), random_edges(50, 50, 20_000)
    with torch.profiler.profile(profile_memory=True) as profile:
        layer(x, edges).sum().backward()
    assert 0 < max(event.self_cpu_memory_usage for event in profile.events()) < 20_000 * 64
