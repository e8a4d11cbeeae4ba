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


def test_the_cache_watches_every_file_whose_helpers_other_kernels_call():
    for name, module in list(sys.modules.items()):
        for helper in vars(module).values() if name.startswith("graphrec.") else ():
            home = getattr(helper, "__module__", name)
            if numba.extending.is_jitted(helper) and home != name:
                assert Path(sys.modules[home].__file__) in jit.SHARED_FILES


def test_a_changed_helper_is_compiled_again(tmp_path):
    package = tmp_path / "graphrec" / "ops"
    package.mkdir(parents=True)
    for path in jit.SHARED_FILES:
        (package / path.name).write_text("")
    (package / "jit.py").write_text(Path(jit.__file__).read_text())
    header = "from graphrec.ops.jit import kernel\n"
    calls = "from graphrec.ops.random import helper\nprint(kernel(lambda: helper())())"
    (tmp_path / "script.py").write_text(header + calls)
    (tmp_path / "graphrec" / "__init__.py").write_text("")
    for value in 1, 22:
        (package / "random.py").write_text(f"{header}helper = kernel(lambda: {value})")
        assert int(subprocess.check_output([sys.executable, tmp_path / "script.py"])) == value
