"""These tests use a real GPU where there is one, and otherwise a simulated one."""

import pytest
import torch

import graphrec
from graphrec.datasets import generate
from graphrec.ops import backends
from tests.gpu.simulated_cuda import simulated_cuda

IS_REAL = torch.cuda.is_available()


@pytest.fixture
def traffic(monkeypatch):
    """What passes to and from a simulated GPU. Triton's interpreter is too slow for whole fits."""
    if IS_REAL:
        pytest.skip("traffic is counted on a simulated GPU")
    monkeypatch.setattr(backends, "_for_gpu", lambda device: backends.plain)
    with simulated_cuda() as counted:
        yield counted


@pytest.fixture
def gpu(request):
    if not IS_REAL:
        request.getfixturevalue("traffic")


@pytest.fixture(scope="session")
def small_parts():
    graph = generate(users=60, items=40, events=700, groups=3, drift=0).graph()
    return graphrec.split(graph, by="random")
