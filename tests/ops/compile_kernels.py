"""Compiles every launch that the CUDA backend makes, with no GPU. Run as a process of its own."""

import sys

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from graphrec.ops import Adjacency
from graphrec.ops.backends import cuda

POINTERS = {torch.float32: "*fp32", torch.bfloat16: "*bf16", torch.int64: "*i64"}


class Compiling:
    """Stands in for a kernel, and compiles it for the arguments of each launch."""

    def __init__(self, kernel):
        self.kernel = kernel

    def __getitem__(self, grid):
        return self.compile

    def compile(self, *arguments, num_warps=4, **constants):
        types = [POINTERS[x.dtype] if torch.is_tensor(x) else "i32" for x in arguments]
        types += ["constexpr"] * len(constants)
        source = ASTSource(
            self.kernel, dict(zip(self.kernel.arg_names, types, strict=True)), constants
        )
        target = GPUTarget("cuda", int(sys.argv[1]), 32)
        compiled = triton.compile(source, target=target, options={"num_warps": num_warps})
        assert compiled.asm["cubin"]
        assert "atom." not in compiled.asm["ptx"]
        print(self.kernel.__name__)


cuda.reduce_rows, cuda.dot_edges = Compiling(cuda.reduce_rows), Compiling(cuda.dot_edges)
adjacency = Adjacency(torch.zeros(2, 300, dtype=torch.long), 2)
for dtype, heads, width in (torch.float32, 4, 16), (torch.bfloat16, 1, 5):
    x, per_edge = torch.ones(2, heads, width, dtype=dtype), torch.ones(300, heads, dtype=dtype)
    cuda.gather(adjacency, x, None)
    cuda.gather(adjacency.normalized, x, None)
    cuda.gather(adjacency, x, per_edge)
    cuda.dot(adjacency, x, x)
    cuda.softmax(adjacency, per_edge)
    cuda.softmax_gradient(adjacency, per_edge, per_edge)
