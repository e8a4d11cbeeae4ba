import os
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch

# Triton reads this when the kernels are defined, so it is set before anything imports them.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

# Each core has a worker of its own, and so have the processes that it starts.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)

import graphrec
from graphrec.datasets import generate
from graphrec.training.checkpoint import Checkpoint


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def tables():
    return generate(users=240, items=160, events=6000, groups=4, drift=0)


@pytest.fixture(scope="session")
def parts(tables):
    """Training, validation and test graphs."""
    return graphrec.split(tables.graph(), by="random")


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("GRAPHREC_DATA"):
        pytest.skip("GRAPHREC_DATA does not name a folder of real data")
    return Path(os.environ["GRAPHREC_DATA"])


@pytest.fixture
def threads():
    """Sets torch's thread count for one test."""
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.fixture
def killed_after(monkeypatch):
    """Saves a checkpoint after every epoch, and raises ``error`` after so many of them."""

    @contextmanager
    def killing(saves, error=SystemExit):
        save, count = Checkpoint.save, iter(range(saves - 1, -1, -1))

        def save_and_die(self, progress, is_last):
            save(self, progress, is_last=True)
            if next(count) == 0:
                raise error

        with monkeypatch.context() as patch:
            patch.setattr(Checkpoint, "save", save_and_die)
            with pytest.raises(error) as raised:
                yield raised

    return killing
