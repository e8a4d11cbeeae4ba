import numpy as np
import pytest
import torch

import graphrec
from graphrec.datasets import Delicious
from graphrec.models import BPRMF, EALS, EASE, IALS, NCF, ItemPop, LightGCN
from tests.helpers import by_hand, graph_of, state_of


def dense(users, items):
    likes = (torch.rand(users, items) < 0.3) | torch.eye(max(users, items))[:users, :items].bool()
    likes[:, 0] = likes[0] = True
    return likes.double(), by_hand(users, items, rates=likes.nonzero().tolist())


@pytest.mark.parametrize("size", [(30, 12), (12, 30)], ids=["by items", "by users"])
def test_ease_is_its_closed_form(size):
    likes, graph = dense(*size)
    inverse = (likes.T @ likes + 3 * torch.eye(size[1])).inverse()
    expected = likes @ (-inverse / inverse.diagonal()).fill_diagonal_(0)
    scorer = graphrec.fit(EASE(regularization=3), graph).scorer
    found = torch.tensor(scorer.tile(*map(np.arange, size)))
    torch.testing.assert_close(found, expected.float(), rtol=1e-3, atol=1e-4)


def test_ease_refuses_a_matrix_that_is_too_large():
    graph = by_hand(50_000, 50_000, rates=[[n, n] for n in range(50_000)])
    with pytest.raises(graphrec.InputError, match="side 50,000"):
        graphrec.fit(EASE(regularization=1), graph)


@pytest.mark.parametrize("cls", [IALS, EALS])
def test_least_squares_reach_a_stationary_point_of_their_objectives(cls):
    likes, graph = dense(20, 15)
    settings = {"factors": 3, "unobserved_weight": 0.2, "regularization": 0.05}
    state = state_of(graphrec.fit(cls(**settings), graph, epochs=300))
    p, q = (state[side].double().requires_grad_() for side in ("user", "item"))
    loss, norms = (likes * (p @ q.T - 1) ** 2).sum(), (p.square().sum(1), q.square().sum(1))
    if cls is IALS:
        loss += 0.2 * (p @ q.T).square().sum()
        loss += 0.05 * ((likes.sum(1) + 0.2 * 15) @ norms[0] + (likes.sum(0) + 0.2 * 20) @ norms[1])
    else:
        missed = likes.sum(0) ** EALS().popularity_power
        loss += (0.2 * missed / missed.mean() * (1 - likes) * (p @ q.T) ** 2).sum()
        loss += 0.05 * (norms[0].sum() + norms[1].sum())
    assert p.abs().max() > 0.1
    assert all(grad.abs().max() < 0.02 for grad in torch.autograd.grad(loss, (p, q)))


def test_a_heavier_weight_pulls_harder():
    rows = [
        ("a", "x", 50),
        ("a", "y", 1),
        ("b", "x", 1),
        ("c", "y", 1),
        ("b", "z", 1),
        ("c", "z", 1),
    ]
    recommender = graphrec.fit(IALS(factors=2), graph_of(rows, "user item plays"))
    heavy, light = recommender.predict([("a", "x"), ("a", "y")]).score
    assert heavy > light + 0.1


@pytest.mark.parametrize("objective", ["bpr", "logistic", "softmax"])
@pytest.mark.parametrize("cls", [BPRMF, LightGCN, NCF])
def test_any_ranking_model_takes_any_objective(cls, objective, parts):
    def merit(model):
        recommender = graphrec.fit(model, parts[0], valid=parts[1], epochs=30)
        return recommender.history["ndcg@10"].max()

    model = cls(objective=objective)
    model = model.with_settings(negatives=4) if model.reads("negatives") else model
    assert merit(model) > 1.2 * merit(ItemPop())


def test_ease_on_the_published_delicious_split(real_data):
    train, valid, test = Delicious(real_data)
    found = graphrec.evaluate(graphrec.fit(EASE(), train, valid=valid), test)
    assert (found["recall@10"], found["ndcg@10"]) == pytest.approx((0.1504, 0.1083), abs=5e-4)


@pytest.mark.parametrize("name", ["LightGCN", "KGCMC", "DriftLSTM"])
def test_a_large_batch_goes_in_parts_to_the_same_weights(name, parts, monkeypatch):
    whole = graphrec.fit(name, parts[0], epochs=1)
    for limit, size in ("_MANY_PAIRS", 0), ("_SCORES_KEPT", 0), ("_SCORES_AT_ONCE", 5000):
        monkeypatch.setattr(f"graphrec.models.objectives.{limit}", size)
    in_parts = graphrec.fit(name, parts[0], epochs=1)
    assert in_parts.history.loss[0] == pytest.approx(whole.history.loss[0], rel=1e-4)
    torch.testing.assert_close(
        in_parts.model.inputs.table, whole.model.inputs.table, atol=1e-2, rtol=0
    )


def test_weight_decay_spares_the_output_layer(parts):
    trained = graphrec.fit(NCF(weight_decay=30), parts[0], epochs=5).model
    assert trained.user.abs().max() < 0.1 and trained.output.product.min() > 0.95


def test_the_temperature_falls_as_likes_spread_over_more_items():
    def temperature(items, **settings):
        graph = by_hand(2, items, rates=[(n % 2, n) for n in range(items)])
        return graphrec.fit(LightGCN(factors=2, **settings), graph, epochs=1).model.temperature

    assert [temperature(n) for n in (1, 1000, 20_000)] == [0.5, 0.251, 0.122]
    assert temperature(1000, temperature=0.3) == 0.3


def test_the_weight_of_popularity_is_chosen_on_validation_data_and_kept(parts):
    train, valid, _ = parts
    model, options = LightGCN(popularity_weight=4), {"valid": valid, "epochs": 3}
    chosen = graphrec.fit(model, train, **options)
    fixed = graphrec.fit(model.with_settings(popularity_scale=1), train, **options)
    assert chosen.model.popularity_scale < 1
    assert torch.equal(chosen.model.inputs.table, fixed.model.inputs.table)
    better, worse = (graphrec.evaluate(each, parts[2])["ndcg@10"] for each in (chosen, fixed))
    assert better > worse
    assert chosen.refit(train).model.popularity_scale == chosen.model.popularity_scale
