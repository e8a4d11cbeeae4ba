import subprocess
import sys
from pathlib import Path

import torch
from torch_geometric import inspector
from torch_geometric.nn import SAGEConv, Sequential

import graphrec
from graphrec import pyg


def test_pygs_own_layers_build_and_run():
    layers = Sequential("x, edge_index", [(SAGEConv(4, 2), "x, edge_index -> x")])
    assert layers(torch.ones(3, 4), torch.tensor([[0, 1], [1, 2]])).shape == (3, 2)
    assert pyg.eval_type("list[Tensor] | None", vars(torch)) == list[torch.Tensor] | None


def test_a_pyg_without_the_fault_is_left_alone(monkeypatch):
    monkeypatch.setattr(inspector, "eval_type", sound := lambda value, names: int)
    pyg.mend_inspector()
    assert inspector.eval_type is sound


def test_importing_warns_of_nothing():
    subprocess.run([sys.executable, "-W", "error", "-c", "import graphrec.training"], check=True)
    root = Path(graphrec.__file__).parent
    for path in root.glob("*/**/*.py"):
        if "\nfrom torch_geometric" in path.read_text():
            packages = [each / "__init__.py" for each in path.parents if root in each.parents]
            assert any("\nimport graphrec.pyg" in each.read_text() for each in packages), path
