"""A small instance of each layer that takes features and edges alone."""

from functools import partial

import pytest

from graphrec import nn

LAYERS = {
    "sum": nn.NeighbourConv,
    "mean": lambda **options: nn.NeighbourConv("mean", **options),
    "light": lambda **options: nn.LightConv(2, **options),
    "deviation": nn.SocialDeviation,
    "distance": nn.SocialDistance,
    "additive": lambda **options: nn.AdditiveAttentionConv(4, 3, heads=2, **options),
    "dot": lambda **options: nn.DotAttentionConv(4, 3, heads=2, **options),
    "memory": partial(nn.MemoryAttentionConv, 4, 3, 5),
    **{
        f"gated, {kind}": partial(nn.GatedAttentionConv, 4, 2, 3, kind)
        for kind in ("user", "none", "self")
    },
}
every_layer = pytest.mark.parametrize("make", LAYERS.values(), ids=LAYERS)
