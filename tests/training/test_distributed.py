import os
import socket
import subprocess
import sys

import pytest
import torch

import graphrec
from tests.training import distributed_script as script


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = (
        f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    loopback = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    command = [sys.executable, *launch.split(), script.__file__, folder]
    subprocess.run(command, check=True, timeout=300, env=os.environ | loopback)
    return folder


@pytest.mark.parametrize("name", script.MODELS)
def test_two_processes_agree_and_match_ones_quality(name, folder):
    weights = (torch.load(folder / f"{name}{rank}.weights") for rank in (0, 1))
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    two, one = graphrec.load(folder / f"{name}0.graphrec"), script.fitted(name)
    if name == "sampled":
        assert two.history.rmse.max() == pytest.approx(one.history.rmse.max(), rel=1e-3)
    else:
        assert two.history["ndcg@10"].max() > 0.92 * one.history["ndcg@10"].max()


def test_only_the_first_process_writes_and_all_resume(folder):
    assert not list(folder.glob("*1.graphrec")) and not (folder / "checkpoints1").exists()
    weights = (torch.load(folder / f"{name}.weights") for name in ("dense0", "resumed1"))
    torch.testing.assert_close(*weights, rtol=0, atol=0)
