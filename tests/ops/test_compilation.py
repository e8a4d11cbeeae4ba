import os
import subprocess
import sys
from pathlib import Path

import numba
import pytest

from graphrec.ops import jit
from graphrec.ops.threads import spread


@pytest.mark.parametrize("architecture", ["80", "90"])
def test_triton_kernels_compile(architecture, tmp_path):
    pytest.importorskip("triton")
    script = Path(__file__).with_name("compile_kernels.py")
    settings = {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    output = subprocess.check_output(
        [sys.executable, script, architecture], env=os.environ | settings, text=True
    )
    assert set(output.split()) == {"reduce_pieces", "dot_edges"}


def test_a_kernel_works_with_nowhere_to_cache():
    scope = {}
    exec("def double(x): return 2 * x", scope)  # a function with no file has no cache folder
    with pytest.raises(RuntimeError):
        numba.njit(cache=True)(scope["double"])
    assert jit.kernel(scope["double"])(21) == 42


def test_spread_covers_each_row_once_and_passes_errors_on(threads):
    threads(3)
    pieces = spread(range, 1000, cost=1e6)
    assert len(pieces) > 1
    assert [row for piece in pieces for row in piece] == list(range(1000))
    with pytest.raises(ZeroDivisionError):
        spread(lambda start, stop: 1 / (1000 - stop), 1000, cost=1e6)
