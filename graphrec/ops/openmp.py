"""Running a function on the OpenMP threads that torch uses, through numba's parallel layer.

After each torch operation those threads spin for milliseconds, on the cores that a pool of our
own would need. With a pool, attention over 50,000 edges takes 1.4 times as long.
"""

import ctypes
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

from graphrec.ops.jit import kernel

_Callback = ctypes.CFUNCTYPE(None)  # how compiled code calls a Python function


def _start_layer() -> str | None:
    """Start numba's parallel layer, leaving the program's settings alone, and give its name."""
    # numba makes a process lock. That would fix the start method, and by any method but "fork"
    # start a resource tracker.
    method = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_start_method("fork", force=True)
    try:
        # It also sets the OpenMP thread count, which is torch's, of the thread that starts it.
        with ThreadPoolExecutor(1) as aside:
            aside.submit(numba.get_num_threads).result()
    except (ValueError, RuntimeError):  # the layer asked for is missing, or Python is exiting
        return None
    finally:
        multiprocessing.set_start_method(method, force=True)
    return numba.threading_layer()


# numba's other layers have threads of their own, and one aborts if two callers use it at once.
IS_USABLE = _start_layer() == "omp"


def on_threads(work: Callable[[], None], threads: int) -> None:
    """Call ``work``, which must not raise, on each of ``threads`` threads, this one among them."""
    callback, before = _Callback(work), numba.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    try:
        # By address, because numba takes longer to type a ctypes function than to start threads.
        _call_in_parallel(ctypes.c_void_p.from_buffer(callback).value, threads)
    finally:
        numba.set_num_threads(before)


@intrinsic
def _call(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), []).as_pointer()
        builder.call(builder.inttoptr(arguments[0], kind), [])

    return numba.void(numba.intp), generate


@partial(kernel, parallel=True)
def _call_in_parallel(address: int, times: int) -> None:
    for _ in numba.prange(times):
        _call(address)
