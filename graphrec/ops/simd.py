"""SIMD vectors: sixteen float32 values as one number inside a kernel.

numba unrolls short loops and then leaves them scalar, which costs kernels over narrow embeddings
a factor of five. These are LLVM's portable vectors, which it fits to any processor's registers.
They support ``+ - * /``. Nothing checks bounds: all sixteen places must lie within the array.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

SIMD_WIDTH = 16

_VECTOR = ir.VectorType(ir.FloatType(), SIMD_WIDTH)
_INT = ir.IntType(32)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="SimdVector")


_vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, _VECTOR)


def padded(width: int) -> int:
    """``width`` rounded up to whole vectors."""
    return -(-width // SIMD_WIDTH) * SIMD_WIDTH


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Where ``array[index]`` is, in a C-contiguous array."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    offset = context.get_constant(types.intp, 0)
    for axis, kind in enumerate(index_type):
        index = context.cast(builder, builder.extract_value(arguments[1], axis), kind, types.intp)
        offset = builder.add(builder.mul(offset, builder.extract_value(array.shape, axis)), index)
    first = builder.gep(array.data, [offset])
    return builder.bitcast(first, _VECTOR.as_pointer())


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
    return builder.call(function, arguments, **options)


def _is_floats(array: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The sixteen values that begin at ``array[index]``, for a tuple ``index``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return (_vector(array, index), generate) if _is_floats(array) else None


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """The opposite of :func:`load`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return (types.void(array, index, _vector), generate) if _is_floats(array) else None


def _first_elements(builder: Any, count: Any) -> Any:
    numbers = ir.VectorType(_INT, SIMD_WIDTH)(list(range(SIMD_WIDTH)))
    return builder.icmp_signed("<", numbers, _repeated(builder, builder.trunc(count, _INT)))


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, SIMD_WIDTH)(None), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, SIMD_WIDTH)(None))


@intrinsic
def load_some(_: Any, array: Any, index: Any, count: Any) -> Any:
    """:func:`load` that reads no more than ``count`` values, and fills up with zeros."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place, mask = (
            _address(context, builder, signature, arguments),
            _first_elements(builder, arguments[2]),
        )
        name = f"llvm.masked.load.v{SIMD_WIDTH}f32.p0"
        return _call(builder, name, _VECTOR, place, _INT(4), mask, _VECTOR(None))

    return (_vector(array, index, types.int64), generate) if _is_floats(array) else None


@intrinsic
def store_some(_: Any, array: Any, index: Any, count: Any, value: Any) -> Any:
    """The opposite of :func:`load_some`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place, mask = (
            _address(context, builder, signature, arguments),
            _first_elements(builder, arguments[2]),
        )
        name = f"llvm.masked.store.v{SIMD_WIDTH}f32.p0"
        _call(builder, name, ir.VoidType(), arguments[3], place, _INT(4), mask)

    return (types.void(array, index, types.int64, _vector), generate) if _is_floats(array) else None


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line of ``array[index]``, which will soon be read."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = _address(context, builder, signature, arguments)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), place, _INT(0), _INT(3), _INT(1))

    return types.void(array, index), generate


@intrinsic
def fill(_: Any, value: Any) -> Any:
    """One number in every element."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeated(builder, arguments[0])

    return _vector(types.float32), generate


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the elements."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name, zero = f"llvm.vector.reduce.fadd.v{SIMD_WIDTH}f32", ir.FloatType()(-0.0)
        return _call(builder, name, ir.FloatType(), zero, arguments[0], fastmath=["reassoc"])

    return types.float32(_vector), generate


@intrinsic
def root(_: Any, value: Any) -> Any:
    """Each element's square root."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, f"llvm.sqrt.v{SIMD_WIDTH}f32", _VECTOR, arguments[0])

    return _vector(_vector), generate


@intrinsic
def exp(_: Any, value: Any) -> Any:
    """Each element's exponential, to single precision, for elements of at most 88."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def fused(left: Any, right: Any, addend: Any) -> Any:
            return _call(builder, f"llvm.fmuladd.v{SIMD_WIDTH}f32", _VECTOR, left, right, addend)

        # exp(x) = 2**n exp(x - n ln 2). At the floor n is -127, whose bits make exactly zero.
        floor, integers = _VECTOR(-88.0), ir.VectorType(_INT, SIMD_WIDTH)
        x = builder.select(builder.fcmp_ordered("<", arguments[0], floor), floor, arguments[0])
        n = builder.fptosi(fused(x, _VECTOR(1 / math.log(2)), _VECTOR(127.5)), integers)
        whole = builder.fsub(builder.sitofp(n, _VECTOR), _VECTOR(127.0))
        rest, series = fused(whole, _VECTOR(-math.log(2)), x), _VECTOR(1 / math.factorial(6))
        for power in range(5, -1, -1):
            series = fused(series, rest, _VECTOR(1 / math.factorial(power)))
        return builder.fmul(series, builder.bitcast(builder.shl(n, integers(23)), _VECTOR))

    return _vector(_vector), generate


@intrinsic
def above(_: Any, left: Any, right: Any) -> Any:
    """An integer with bit ``i`` set where element ``i`` of ``left`` is the greater."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *arguments), ir.IntType(SIMD_WIDTH))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(_vector, _vector), generate


@intrinsic
def trailing_zeros(_: Any, bits: Any) -> Any:
    """The place of an integer's lowest set bit."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate


def _elementwise(instruction: Callable[..., Any]) -> Any:
    def apply(_: Any, left: Any, right: Any) -> Any:
        return _vector(_vector, _vector), lambda _, builder, __, pair: instruction(builder, *pair)

    return intrinsic(apply)


def _choose(comparison: str) -> Any:
    return _elementwise(lambda ir, a, b: ir.select(ir.fcmp_ordered(comparison, a, b), a, b))


greater, lesser = _choose(">"), _choose("<")


def _define(instruction: str, *operators: Any) -> None:
    apply = _elementwise(lambda ir, a, b: getattr(ir, instruction)(a, b, flags=["contract"]))

    def choose(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if left == right == _vector else None

    for each in operators:
        overload(each)(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv)
