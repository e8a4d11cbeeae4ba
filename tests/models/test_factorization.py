import numpy as np
import pytest
import torch

import graphrec
from graphrec.data import RATES
from graphrec.data.events import merge_repeats, select_events
from graphrec.datasets import FilmTrust, generate
from graphrec.models import ARMF, NEMF, Batch, Biases, SocialMF
from graphrec.models.factorization.sketch import ProductSketch


def test_the_published_armf_descends_equation_7(parts):
    model = ARMF.paper(factors=3, friends=4, walks=2, social_weight=0.7, regularization=0.05)
    graph = merge_repeats(parts[0])
    model.setup(graph)
    with torch.no_grad():
        model.attention += 0.3 * torch.randn(3, 3)
    (users, items), rating = graph[RATES].edge_index, graph[RATES].rating
    loss = model.loss(graph, Batch(torch.arange(len(users)), users, items, rating))
    (loss * len(users)).backward()

    p, q, w = (each.detach() for each in (model.user, model.item, model.attention))
    error = torch.zeros(len(p), len(q))
    error[users, items] = (p @ w @ q.T)[users, items] - rating
    friends = torch.zeros(len(p), len(p))
    friends[tuple(model.social_edges.edge_index.flip(0))] = 1
    assert not torch.equal(friends, friends.T)
    mean = friends / friends.sum(1, keepdim=True).clamp(min=1)
    deviation = (p - mean @ p) * friends.any(1, keepdim=True)
    expected = (
        error @ q @ w.T + 0.05 * p + 0.7 * (deviation - mean.T @ deviation),
        error.T @ p @ w + 0.05 * q,
        p.T @ error @ q + 0.05 * w,
    )
    found = model.user.grad, model.item.grad, model.attention.grad
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3)


def test_the_published_nemf_keeps_the_identity(parts):
    model = graphrec.fit(NEMF.paper(walks=2), parts[0], epochs=2).model
    assert torch.equal(model.attention, torch.eye(10))


@pytest.mark.parametrize("model", [ARMF(), SocialMF()], ids=repr)
def test_trust_tells_the_taste_of_users_with_no_rating(model):
    tables = generate(users=600, items=300, events=20_000)
    others = np.random.default_rng(0).permutation(tables.trust.trustee.to_numpy(copy=True))

    def error(model, trust):
        graph = tables.graph(trust=trust)
        is_cold = graph[RATES].edge_index[0] % 5 == 0
        recommender = graphrec.fit(model, select_events(graph, ~is_cold))
        return graphrec.evaluate(recommender, select_events(graph, is_cold))["rmse"]

    without = error(ARMF(), None)
    assert error(model, tables.trust) < 0.8 * without
    assert error(model, tables.trust.assign(trustee=others)) == pytest.approx(without, rel=0.04)


def test_sampling_does_not_depend_on_the_thread_count(parts, threads):
    states = []
    for count in 1, 3:
        threads(count)
        states.append(graphrec.fit(ARMF(), parts[0], epochs=12).scorer.state)
    torch.testing.assert_close(*states, rtol=0, atol=0)


def test_sampling_does_not_depend_on_the_ratings_scale(tables):
    def scores(scale, shift):
        table = tables.interactions.assign(rating=tables.interactions.rating * scale + shift)
        recommender = graphrec.fit(ARMF(), tables.graph(interactions=table), epochs=10)
        return (recommender.predict(table).score - shift) / scale

    np.testing.assert_allclose(scores(20, -70), scores(1, 0), atol=0.05)


def test_the_sketch_keeps_the_mean_product_of_rotating_factors():
    left, right = torch.randn(40, 3), torch.randn(30, 3)
    sketch = ProductSketch(6, torch.rand(40) + 1, torch.rand(30) + 1)
    for _ in range(25):
        rotation = torch.linalg.qr(torch.randn(3, 3)).Q
        sketch.add(left @ rotation, right @ rotation)
    user, item = sketch.factors()
    assert user.shape == (40, 6)
    torch.testing.assert_close(user @ item.T, left @ right.T, rtol=1e-3, atol=1e-3)


def test_armf_on_filmtrust(real_data):
    train, test = graphrec.folds(FilmTrust(real_data)[0])[0]
    recommender = graphrec.fit(ARMF(), train)
    assert recommender.scorer.state["user"].shape[1] <= 4 * recommender.model.factors
    biases = graphrec.evaluate(graphrec.fit("biases", train), test)["rmse"]
    assert graphrec.evaluate(recommender, test)["rmse"] < biases - 0.012


@pytest.mark.parametrize("side", [0, 1], ids=["users", "items"])
def test_new_nodes_are_predicted_about_as_well_as_by_damped_means(side, tables):
    graph = tables.graph(trust=None)
    is_stranger = graph[RATES].edge_index[side] % 5 == 0
    train, test = select_events(graph, ~is_stranger), select_events(graph, is_stranger)
    means = graphrec.evaluate(graphrec.fit(Biases.paper(), train, epochs=1), test)["rmse"]
    assert graphrec.evaluate(graphrec.fit(ARMF(), train), test)["rmse"] < 1.05 * means
