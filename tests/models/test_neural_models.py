import pytest
import torch

import graphrec
from graphrec.data import RATES
from graphrec.datasets import AmazonMusic, AmazonToys, LastFMDeepCF
from graphrec.models import MAMF, NAIS, DeepAMF, DeepMF, ItemPop
from graphrec.nn import Tower
from graphrec.ops import Rows
from tests.helpers import trained_part


@pytest.mark.parametrize("cls", [MAMF, DeepMF, DeepAMF])
def test_gradients_reach_the_first_layer_of_every_tower(cls, parts):
    model = graphrec.fit(cls.paper(batch_size=10_000), parts[0], epochs=1, min_rating=1).model
    model.score(
        model(trained_part(parts[0], model)), torch.arange(50), torch.arange(50)
    ).sum().backward()
    with pytest.raises(graphrec.InputError, match="users and items, the graph"):
        model(parts[0])
    for tower in (*model.user_towers, *model.item_towers):
        assert tower.dense[0].weight.grad.abs().max() > 1e-4
        assert all(gate.weight.grad.any() for gate in tower.gates)


def test_the_literal_gate_lets_almost_nothing_through():
    x = torch.empty(20, 512).uniform_(-0.05, 0.05)
    literal, scaled = (
        Tower(512, (512, 256, 128), gate)(x)[:, :128] for gate in ("literal", "scaled")
    )
    assert literal.max() < 1e-8 and scaled.max() > 1e-3


def test_mamf_is_its_fusion_of_two_branches(parts):
    recommender = graphrec.fit(MAMF.paper(widths=(8, 3), learning_rate=0.01), parts[0], epochs=1)
    model, user, item = recommender.model, torch.tensor([3]), torch.tensor([5])
    p, q = model.inputs.rows(user, item).split(1)
    (z_u, gated_u), (z_i, gated_i) = (
        [tower(x)[0] for tower in towers]
        for x, towers in ((p, model.user_towers), (q, model.item_towers))
    )
    (x_u, m_u), (x_i, m_i) = gated_u.chunk(2), gated_i.chunk(2)
    fused = torch.cat([(p * q).sum(1), z_u * z_i, x_u * x_i, (m_u @ m_i)[None]])
    expected = (model.mix @ fused + model.offset).detach()
    torch.testing.assert_close(
        torch.tensor(recommender.scorer.pairs(user.numpy(), item.numpy())[0]), expected
    )


def test_nais_leaves_the_target_out_of_its_own_history(parts):
    recommender = graphrec.fit(NAIS(), parts[0], epochs=2)
    model, state = recommender.model, recommender.scorer.state
    target, *others = state["likes"][: state["likes_ptr"][1]].tolist()
    products = model.target[target] * model.past[others]
    weight = model.judge(products).flatten().exp()
    expected = (weight @ products.sum(1) / weight.sum().sqrt() + model.bias[target]).detach()
    user, item = torch.tensor([0]), torch.tensor([target])
    torch.testing.assert_close(
        torch.tensor(recommender.scorer.pairs(user.numpy(), item.numpy())[0]), expected
    )


def test_a_sampled_row_reaches_every_entry_equally_often():
    rows = Rows(torch.tensor([0, 7, 7, 9]), torch.arange(9))
    sampled = rows.select(torch.arange(3).repeat(3000), most=3)
    assert sampled.lengths[:3].tolist() == [3, 0, 2]
    expected = torch.tensor([3 / 7] * 7 + [1, 1])
    torch.testing.assert_close(sampled.columns.bincount() / 3000, expected, atol=0.03, rtol=0)


@pytest.mark.parametrize(
    ("cls", "ties_lost", "ties_won"),
    [
        (LastFMDeepCF, (0.6611, 0.3812), (0.6651, 0.3880)),
        (AmazonMusic, (0.2387, 0.1250), (0.2601, 0.1362)),
        (AmazonToys, (0.2662, 0.1432), (0.3079, 0.1633)),
    ],
)
def test_popularity_against_the_published_negatives(cls, ties_lost, ties_won, real_data):
    train, test = dataset = cls(real_data)
    recommender = graphrec.fit(ItemPop(), train)
    found = graphrec.evaluate(
        recommender, test, metrics=["hr", "ndcg"], candidates=dataset.candidates
    )
    assert found.counts["users"] == test[RATES].num_edges
    for low, figure, high in zip(ties_lost, found.values(), ties_won, strict=True):
        assert low <= round(figure, 4) <= high
