import numpy as np
import pandas as pd
import pytest
import torch

import graphrec
from graphrec.data.events import merge_repeats
from graphrec.datasets import Delicious, generate
from graphrec.models import MAGN, SAMN
from graphrec.nn import GatedAttentionConv, MemoryAttentionConv
from tests.helpers import random_edges, state_of


def test_magns_layer_follows_its_equations():
    layer, x, edges = (
        GatedAttentionConv(6, heads=2, slices=3),
        torch.randn(7, 6),
        random_edges(7, 7, 20),
    )
    for weight in layer.parameters():
        weight.data.normal_(std=0.5)
    u, v = x[1], x[edges[0, edges[1] == 1]]
    gate = (layer.own_gate(u) + layer.friend_gate(v)).tanh()
    f = ((gate * u + (1 - gate) * v) @ layer.memory.keys.T).softmax(1) @ layer.memory.slices * v
    heads = zip(*(w.chunk(2) for w in (layer.query, layer.key, layer.value)), strict=True)
    heard = layer.output @ torch.cat(
        [(f @ k.T @ (q @ u) / 3**0.5).softmax(0) @ (f @ value.T) for q, k, value in heads]
    )
    kept = layer.output_gate(torch.cat([u, heard])).sigmoid()
    torch.testing.assert_close(layer(x, edges)[1], kept * u + (1 - kept) * heard)


@pytest.mark.parametrize("cls", [GatedAttentionConv, MemoryAttentionConv])
def test_a_user_with_no_friends_is_unchanged(cls):
    x = torch.randn(3, 4)
    found = cls(4)(x, torch.tensor([[0], [1]]))
    assert torch.equal(found[[0, 2]], x[[0, 2]])
    assert not torch.equal(found[1], x[1])


def test_a_hub_costs_no_more_memory_than_as_many_other_edges():
    def allocated(target):
        x, edges = torch.randn(10_000, 16), torch.stack([torch.arange(10_000), target])
        with torch.profiler.profile(profile_memory=True) as profile:
            GatedAttentionConv(16)(x, edges).sum().backward()
        return sum(max(0, event.self_cpu_memory_usage) for event in profile.events())

    assert allocated(torch.zeros(10_000).long()) <= 1.01 * allocated(torch.randperm(10_000))


@pytest.mark.parametrize("cls", [MAGN, SAMN])
def test_chunks_of_edges_change_nothing(cls, parts, monkeypatch):
    recommender = graphrec.fit(cls(), parts[0], epochs=1, min_rating=1)
    monkeypatch.setattr("graphrec.nn.attend._EDGES_AT_ONCE", 50)
    torch.testing.assert_close(recommender.model(merge_repeats(parts[0])), state_of(recommender))


def test_a_user_hears_those_they_trust_and_not_the_reverse(tables):
    trust = pd.DataFrame({"truster": ["new", "user2"], "trustee": ["user1", "other"]})
    recommender = graphrec.fit(MAGN(), tables.graph(trust=trust), epochs=3)
    new, other, friend = state_of(recommender)["user"][
        recommender.catalogue.users.find(np.array(["new", "other", "user1"], object)), :-1
    ]
    assert torch.cosine_similarity(new, friend, 0) > 0.5
    assert not other.any()


def test_friends_tell_the_taste_of_users_with_few_likes():
    tables = generate(1500, 150, 6000, friends=12, homophily=0.4, drift=0)
    others = np.random.default_rng(0).permutation(tables.trust.trustee.to_numpy(copy=True))

    def merit(trust):
        train, test = graphrec.split(tables.graph(trust=trust), by="user", sizes=(0.5, 0.5))
        return graphrec.evaluate(graphrec.fit(MAGN(), train, epochs=3), test)["ndcg@10"]

    without = merit(None)
    assert merit(tables.trust) > 1.2 * without
    assert merit(tables.trust.assign(trustee=others)) < 1.05 * without


def test_magn_on_the_published_delicious_split(real_data):
    train, valid, test = Delicious(real_data)
    found = graphrec.evaluate(graphrec.fit(MAGN(), train, valid=valid), test)
    assert found["recall@10"] >= 0.160 and found["ndcg@10"] >= 0.116
