import pytest

import graphrec
from graphrec import InputError
from graphrec.models import EASE, IALS, NCF, BiasedMF, Blend, ItemPop

POOR, SPACE = EASE(regularization=1), EASE().search_space()


def test_the_best_trial_is_returned_and_a_seed_repeats(parts):
    one, other = (
        graphrec.tune(POOR, parts[0], valid=parts[1], trials=7, space=SPACE) for _ in range(2)
    )
    assert one.trials.equals(other.trials) and len(one.trials) == 7
    best, usual = (
        graphrec.fit(model, parts[0], valid=parts[1]).history["ndcg@10"].max()
        for model in (one.model, POOR)
    )
    assert best == one.trials["ndcg@10"].max() > usual


def test_a_changed_setting_stays_and_lower_errors_win(parts):
    found = graphrec.tune(BiasedMF(factors=3, epochs=10), parts[0], trials=4)
    assert found.model.factors == 3 and list(found.trials) == ["rmse", "pattern_rank"]
    assert found.trials.rmse.is_monotonic_increasing


def test_a_diverging_trial_loses(parts):
    found = graphrec.tune(NCF(epochs=2), parts[0], space={"learning_rate": [1e12]})
    assert found.model.learning_rate == NCF().learning_rate and len(found.trials) == 2


@pytest.mark.parametrize(
    ("model", "space"),
    [(ItemPop, None), (Blend(members=(POOR,)), None), (IALS, {"factors": [4, -1]})],
)
def test_nothing_valid_to_tune(model, space, parts):
    with pytest.raises(InputError):
        graphrec.tune(model, parts[0], space=space)
