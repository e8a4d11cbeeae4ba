"""Ceilings on how often the host waits for a GPU, and on what is copied back."""

import pytest
import torch

import graphrec
from graphrec import ops
from graphrec.data.events import merge_repeats
from graphrec.models import EASE, NCF, Blend, LightGCN
from graphrec.ops import Adjacency, backends
from graphrec.training.epochs import GradientTrainer
from graphrec.training.problem import Problem
from tests.helpers import CASES, DEFAULTS, random_edges

PAPERS = ("ARMF", "MAMF", "MAGN", "DriftLSTM", "KGCMC", "LightGCN")
DESCENDING = [name for name, (model, _) in CASES.items() if model.descends]


@pytest.mark.parametrize("case", DESCENDING)
def test_waits_in_a_training_step(case, small_parts, traffic):
    model, task = CASES[case]
    model, graph = model.with_settings(), merge_repeats(small_parts[0]).cuda()
    model.setup(graph, task)
    trainer = GradientTrainer(model.train(), graph, "float32")
    edges = trainer.batches.parts(None)[0]
    trainer.step(edges)  # sorts what stays fixed
    traffic.reset()
    trainer.step(edges)
    assert traffic.syncs <= (3 if type(model).__name__ in PAPERS else 8), str(traffic)
    assert traffic.to_host <= 1000 and traffic.to_device <= 1000, str(traffic)


def test_waits_in_a_gibbs_sweep(small_parts, traffic):
    model, graph = CASES["ARMF-rating"][0].with_settings(), merge_repeats(small_parts[0]).cuda()
    model.setup(graph)
    rng = torch.Generator("cuda")
    for _ in range(10):
        model.sweep(graph, rng)
    traffic.reset()
    for _ in range(10):
        model.sweep(graph, rng)
    assert traffic.syncs <= 3 * 10, str(traffic)


def test_the_kernels_never_wait(traffic, monkeypatch):
    cuda = pytest.importorskip("graphrec.ops.backends.cuda")
    monkeypatch.setattr(backends, "_for_gpu", lambda device: cuda)
    edges, x = random_edges(9, 9, 20, hub=200).cuda(), torch.randn(9, 2, 4).cuda().requires_grad_()
    traffic.reset()
    adjacency = Adjacency.of_indices(*edges, (9, 9))
    (
        ops.dot_attention(adjacency, x, x, x) + ops.diffuse(adjacency.normalized, x, 1)
    ).sum().backward()
    assert traffic.syncs == 0, str(traffic)


RANKERS = {name: model for name, (model, task) in DEFAULTS.items() if task == "ranking"}
RANKERS["blend"] = Blend(members=[EASE(), NCF(), LightGCN()], weights=[1, 2, 1])


@pytest.mark.parametrize("name", RANKERS)
def test_an_evaluation_brings_back_only_its_lists(name, small_parts, traffic):
    train, valid, _ = small_parts
    fitted = graphrec.fit(RANKERS[name], train, epochs=1)
    traffic.reset()
    users = graphrec.evaluate(fitted, valid, metrics=["ndcg@3"]).counts["users"]
    assert (traffic.to_host == 0) == (name == "PathRanker-ranking")  # which serves on the host
    assert traffic.to_host <= users * 3 * (4 + 8) + 200, str(traffic)


@pytest.mark.parametrize("model", [LightGCN(), NCF(), EASE()], ids=repr)
def test_validation_leaves_the_states_on_the_gpu(model, small_parts, traffic):
    problem = Problem.of(model, "ranking", None, *small_parts[:2])
    model, graph = model.with_settings(), problem.graph.clone().cuda()
    model.setup(graph)
    with torch.no_grad():
        model.sweep(graph, torch.Generator("cuda"))
    traffic.reset()
    problem.validation(model.export(graph))
    lists, fallback = 60 * 10 * (4 + 8), 4 * (60 + 40 + 1)
    assert traffic.to_host <= lists + fallback + 200, str(traffic)
