import os
import subprocess
import sys
from pathlib import Path

import numba
import pytest

from graphrec.ops import jit, openmp
from graphrec.ops.threads import spread


@pytest.mark.parametrize("architecture", ["80", "90"])
def test_triton_kernels_compile(architecture, tmp_path):
    pytest.importorskip("triton")
    script = Path(__file__).with_name("compile_kernels.py")
    settings = {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    output = subprocess.check_output(
        [sys.executable, script, architecture], env=os.environ | settings, text=True
    )
    assert set(output.split()) == {"reduce_rows", "dot_edges"}


def test_a_kernel_works_with_nowhere_to_cache():
    scope = {}
    exec("def double(x): return 2 * x", scope)  # a function with no file has no cache folder
    with pytest.raises(RuntimeError):
        numba.njit(cache=True)(scope["double"])
    assert jit.kernel(scope["double"])(21) == 42


@pytest.mark.parametrize("on_openmp", [True, False])
def test_spread_covers_each_row_once_and_passes_errors_on(threads, monkeypatch, on_openmp):
    monkeypatch.setattr(openmp, "IS_USABLE", on_openmp and openmp.IS_USABLE)
    threads(3)
    chunks = spread(range, 1000, cost=1e6)
    assert len(chunks) > 1
    assert [row for chunk in chunks for row in chunk] == list(range(1000))
    with pytest.raises(ZeroDivisionError):
        spread(lambda start, stop: 1 / (1000 - stop), 1000, cost=1e6)


def test_threads_leave_the_program_as_it_was_and_survive_a_fork():
    script = """
import multiprocessing, os, random, signal, threading, warnings, numpy, psutil, torch
from graphrec.ops.threads import spread

def state():
    seeds = random.getstate(), numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    method, children = multiprocessing.get_start_method(True), psutil.Process().children()
    return dict(os.environ), torch.get_num_threads(), seeds, method, children

def two_threads_meet():
    both = threading.Barrier(2, timeout=60)
    return sorted(spread(lambda start, stop: both.wait(), 2, cost=1e6)) == [0, 1]

torch.set_num_threads(3)
before = state()
assert two_threads_meet() and state() == before
warnings.simplefilter("ignore")
if os.fork() == 0:
    signal.alarm(60)
    torch.set_num_threads(2)
    os._exit(not two_threads_meet())
assert os.wait()[1] == 0
"""
    settings = os.environ | {"NUMBA_NUM_THREADS": "4"}
    subprocess.run([sys.executable, "-c", script], env=settings, check=True)


def test_the_cache_watches_every_file_whose_helpers_other_kernels_call():
    for name, module in list(sys.modules.items()):
        for helper in vars(module).values() if name.startswith("graphrec.") else ():
            home = getattr(helper, "__module__", name)
            if numba.extending.is_jitted(helper) and home != name:
                assert Path(sys.modules[home].__file__) in jit.SHARED_FILES


def test_a_changed_helper_is_compiled_again(tmp_path):
    package = tmp_path / "graphrec" / "ops"
    (package / "paths").mkdir(parents=True)
    for path in jit.SHARED_FILES:
        (package / path.relative_to(Path(jit.__file__).parent)).write_text("")
    (package / "jit.py").write_text(Path(jit.__file__).read_text())
    header = "from graphrec.ops.jit import kernel\n"
    calls = "from graphrec.ops.random import helper\nprint(kernel(lambda: helper())())"
    (tmp_path / "script.py").write_text(header + calls)
    (tmp_path / "graphrec" / "__init__.py").write_text("")
    for value in 1, 22:
        (package / "random.py").write_text(f"{header}helper = kernel(lambda: {value})")
        assert int(subprocess.check_output([sys.executable, tmp_path / "script.py"])) == value
