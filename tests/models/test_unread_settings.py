import pytest

import graphrec
from graphrec import InputError, models
from graphrec.models import ARMF, GCMC, NCF, Blend, LightGCN
from tests.helpers import CASES


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("ARMF(social_weight=10)", "social_weight with solver='gibbs'"),
        ("ARMF(learning_rate=0.1)", "learning_rate unless"),
        ("ARMF.paper(pattern_rank=4)", "pattern_rank with solver='descent'"),
        ("BiasedMF.paper(social_weight=3)", "no social term"),
        ("BPRMF(learning_rate=0.1)", "learning_rate unless"),
        ("BPRMF(objective='softmax', step_size=0.1)", "step_size"),
        ("LightGCN(negatives=8)", "unless shared_negatives is None"),
        ("LightGCN.paper().with_settings(shared_negatives=8)", "with objective='bpr'"),
        ("MAGN.paper(edge_dropout=0.1)", "with layers=0"),
        ("KGCMC(hidden=8)", "with linear=True"),
        ("KGCMC(non_local=False, walks=3)", "with non_local=False"),
        ("DriftLSTM(popularity_weight=0.1)", "with trend=True"),
        ("DeepMF(gate='literal')", "no attention"),
        ("RecentPop(memory=0.1, half_life=3)", "beside half_life"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(code, cause):
    with pytest.raises(InputError, match=f"does not read.* {cause}"):
        eval(code, vars(models))


@pytest.mark.parametrize(
    ("model", "task"),
    [
        (NCF(negatives=3), "rating"),
        (GCMC(bases=3), "ranking"),
        (Blend(members=[ARMF(), GCMC(temperature=0.1)]), "rating"),
    ],
    ids=repr,
)
def test_so_is_one_that_the_task_does_not_read(model, task, parts):
    with pytest.raises(InputError, match="does not read"):
        graphrec.fit(model, parts[0], task=task, epochs=1)


def test_what_the_paper_sets_may_be_left_over(parts, tmp_path):
    model = ARMF.paper(solver="gibbs", exact=False, walks=2)
    graphrec.fit(model, parts[0], epochs=1).save(tmp_path / "model")
    assert graphrec.load(tmp_path / "model").model.social_weight == 10
    assert LightGCN(negatives=8, shared_negatives=None).reads("negatives")


@pytest.mark.parametrize("case", CASES)
def test_a_models_own_settings_rebuild_it(case):
    model = CASES[case][0]
    assert repr(type(model)(**model.settings)) == repr(model)
