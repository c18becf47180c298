"""Explicit float32 vectors for numba, on LLVM's portable vector type, and the functions that kernels need.

A vector is two of the processor's registers, so every loop has two independent chains to overlap.
Arithmetic between a vector and a number spreads the number over the lanes.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ssmcast.ops.cpu.machine_code import processor

LANES = 32 if "+avx512f" in processor()[1] else 16
LOG2_E = math.log2(math.e)
INT, FLOATS = ir.IntType(32), ir.VectorType(ir.FloatType(), LANES)
INTS = ir.VectorType(INT, LANES)

Vector = Any

# Decorators for the parts of kernels. Nothing in them may raise or allocate.
_OPTIONS = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
routine: Callable[[Callable[..., Any]], Any] = njit(**_OPTIONS)
inlined: Callable[[Callable[..., Any]], Any] = njit(forceinline=True, **_OPTIONS)


class VectorType(types.Type):
    pass


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: VectorType) -> None:
        super().__init__(manager, vector_type, FLOATS)


VECTOR = VectorType("Vector")


def instruction(result: types.Type) -> Callable[[Callable[..., Any]], Any]:
    """Makes a function that emits LLVM code, `emit(builder, *arguments)`, callable from kernels."""

    def register(emit: Callable[..., Any]) -> Any:
        def lower(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
            value = emit(builder, *cgutils.unpack_tuple(builder, arguments[0]))
            return context.get_dummy_value() if result is types.void else value

        def signature(typing: Any, *arguments: types.Type) -> Any:
            return result(types.StarArgTuple.from_types(arguments)), lower

        return intrinsic(signature)

    return register


def spread(builder: ir.IRBuilder, scalar: ir.Value) -> ir.Value:
    single = builder.insert_element(ir.VectorType(scalar.type, LANES)(ir.Undefined), scalar, INT(0))
    return builder.shuffle_vector(single, single, INTS(None))


def as_vector(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    if value.type == FLOATS:
        return value
    convert = builder.sitofp if isinstance(value.type, ir.IntType) else builder.fptrunc
    return spread(builder, convert(value, FLOATS.element))


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value, **flags: Any) -> ir.Value:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments, **flags)


def _define_arithmetic(operation: Callable[..., Any], opcode: str) -> None:
    def lower(context: Any, builder: ir.IRBuilder, signature: Any, operands: Any) -> ir.Value:
        # "contract" fuses multiply and add; unlike full fast-math, it keeps NaN and the order of sums.
        return getattr(builder, opcode)(*(as_vector(builder, x) for x in operands), flags=["contract"])

    type_callable(operation)(lambda context: lambda a, b: VECTOR if VECTOR in (a, b) else None)
    for operands in (VECTOR, VECTOR), (VECTOR, types.Number), (types.Number, VECTOR):
        lower_builtin(operation, *operands)(lower)


for _name, _opcode in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_arithmetic(getattr(operator, _name), _opcode)
    _define_arithmetic(getattr(operator, f"i{_name}"), _opcode)

vector = instruction(VECTOR)(as_vector)


@instruction(VECTOR)
def if_less(builder: ir.IRBuilder, *operands: ir.Value) -> ir.Value:
    """`if_less(a, b, yes, no)`, lane by lane. NaN is not less."""
    a, b, yes, no = (as_vector(builder, operand) for operand in operands)
    return builder.select(builder.fcmp_ordered("<", a, b), yes, no)


@instruction(types.float32)
def total(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """The sum of the lanes."""
    name = f"llvm.vector.reduce.fadd.v{LANES}f32"
    return call(builder, name, FLOATS.element, FLOATS.element(-0.0), x, fastmath=["reassoc"])


@instruction(VECTOR)
def _as_exponent(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    return builder.bitcast(builder.shl(builder.bitcast(x, INTS), INTS([23] * LANES)), FLOATS)


_ROUNDER = (
    1.5 * 2**23 + 127
)  # adding it leaves the nearest integer, plus the exponent's bias, in the low bits


@inlined
def exp2(x: Vector) -> Vector:
    """2^x to 2e-7: exactly 1 at 0, then 0 and infinity beyond float32's range, and NaN for NaN."""
    x = if_less(x, -127.0, -127.0, x)
    x = if_less(128.0, x, 128.0, x)
    rounded = x + _ROUNDER
    f = x - (rounded - _ROUNDER)
    series = 1.0 + f * (0.693146978 + f * (0.24022242 + f * (0.05550734 + f * (0.00967151 + f * 0.00132647))))
    return series * _as_exponent(rounded)


@inlined
def sigmoid(x: Vector) -> Vector:
    return 1.0 / (1.0 + exp2(x * -LOG2_E))


@inlined
def silu_slope(x: Vector, sigmoid_x: Vector) -> Vector:
    return sigmoid_x * (1.0 + x * (1.0 - sigmoid_x))


@inlined
def softplus(x: Vector) -> Vector:
    """max(x, 0) + log(1 + e) for e = exp(-|x|), with the logarithm as the series of 2 atanh(e / (2 + e))."""
    positive = if_less(x, 0.0, 0.0, x)
    e = exp2(if_less(x, 0.0, x, 0.0 - x) * LOG2_E)
    s = e / (2.0 + e)
    q = s * s
    return positive + s * (
        2.0 + q * (2 / 3 + q * (2 / 5 + q * (2 / 7 + q * (2 / 9 + q * (2 / 11 + q * (2 / 13))))))
    )
