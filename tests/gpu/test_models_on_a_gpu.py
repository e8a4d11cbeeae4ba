import logging
from functools import partial

import numpy as np
import pytest
import torch

import graphrec
from graphrec.errors import TooLarge
from graphrec.models import EASE, IALS, KGCMC, MAGN, NCF, Blend, ItemPop, LightGCN
from tests.helpers import CASES, DEFAULTS, rows_of, same_weights

pytestmark = pytest.mark.usefixtures("gpu")

OTHERS = {
    "auto": ("auto", "ranking"),
    "auto for ratings": ("auto", "rating"),
    "blend": (Blend(members=[EASE(), NCF(), MAGN()], weights=[1, 2, 1]), "ranking"),
    "sampled": (LightGCN(sample_from=1, factors=3000), "ranking"),
    "sampled knowledge": (KGCMC(sample_from=1), "ranking"),
}


def close(one, other):
    np.testing.assert_allclose(one.score, other.score, rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize("case", CASES | OTHERS)
def test_it_trains_on_a_gpu_and_serves_anywhere(case, small_parts, tmp_path):
    (model, task), (train, valid, test) = (CASES | OTHERS)[case], small_parts
    trained = graphrec.fit(model, train, valid=valid, task=task, epochs=1, device="cuda")
    trained.save(tmp_path / "model")
    here, there = (graphrec.load(tmp_path / "model", device=each) for each in ("cpu", "cuda"))
    pairs = [row[:2] for row in rows_of(test)]
    for served in trained, there:
        close(served.predict(pairs), here.predict(pairs))
        close(served.recommend(k=5), here.recommend(k=5))
    close(*(each.recommend_for(["item1"], friends=["user2"]) for each in (there, here)))
    assert np.isfinite(there.explain("user3", "item9").table.effect).all()


@pytest.mark.parametrize("case", DEFAULTS)
def test_a_killed_run_resumes_to_the_same_weights(case, small_parts, tmp_path, killed_after):
    (model, task), (train, valid, _) = CASES[case], small_parts
    model = model.with_settings(**{name: each[0] for name, each in model.choices().items()})
    fit = partial(graphrec.fit, model, train, valid=valid, task=task, epochs=2, device="cuda")
    with killed_after(saves=1):
        fit(checkpoint=tmp_path)
    assert same_weights(fit(checkpoint=tmp_path), fit())


def test_fit_and_refit_take_the_gpu_and_say_so(small_parts, caplog):
    caplog.set_level(logging.INFO)
    fitted = graphrec.fit(IALS(), small_parts[0], epochs=1)
    assert fitted.model.user.is_cuda and "training on the GPU" in caplog.text
    assert fitted.refit(small_parts[0]).model.user.is_cuda
    assert graphrec.fit(IALS(), small_parts[0], epochs=1, device="cpu").model.user.is_cpu


class Greedy(IALS):
    def sweep(self, graph, rng):
        if self.user.is_cuda:
            raise torch.OutOfMemoryError("CUDA out of memory.\nA long report follows.")
        super().sweep(graph, rng)


def test_out_of_memory_falls_back_or_refuses_in_one_line(small_parts, caplog):
    train, valid, _ = small_parts
    assert graphrec.fit(Greedy(), train, epochs=1).model.user.is_cpu
    assert "training it on the CPU" in caplog.text
    with pytest.raises(TooLarge, match=r"^training Greedy.* ran out of memory; [^\n]*$"):
        graphrec.fit(Greedy(), train, epochs=1, device="cuda")
    rest = graphrec.fit(Blend(members=[Greedy(), ItemPop()]), train, valid=valid, device="cuda")
    assert isinstance(rest.model, ItemPop)


def test_a_recurrent_layer_stays_in_float32_under_autocast(small_parts):
    seen = set()

    def note(module, inputs):
        if isinstance(module, torch.nn.GRU):
            seen.add(torch.is_autocast_enabled("cuda"))

    with torch.nn.modules.module.register_module_forward_pre_hook(note):
        for name in "GRU4Rec", "KGCMC":
            graphrec.fit(name, small_parts[0], epochs=1, device="cuda", precision="bfloat16")
    assert seen == {False}
