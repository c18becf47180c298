"""Explicit float32 vectors for numba, on LLVM's portable vector type, and the functions that kernels need.

A vector is two of the processor's registers, so every loop has two independent chains to overlap.
Arithmetic between a vector and a number spreads the number over the lanes.
"""

import math
import operator
import platform
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from ssmcast.ops.kernels.routines import inlined, variadic
from ssmcast.ops.kernels.target import has_avx512, processor, register_floats

_AVX512 = has_avx512()
BFLOAT = _AVX512 and "+avx512bf16" in processor()[1]  # whether the processor multiplies bfloat16
LANES = 32 if _AVX512 else 2 * register_floats()
REGISTERS = 16 if platform.machine() in ("x86_64", "AMD64") and not _AVX512 else 32
LOG2_E = math.log2(math.e)
INT, FLOATS = ir.IntType(32), ir.VectorType(ir.FloatType(), LANES)
INTS, _REGISTER = ir.VectorType(INT, LANES), ir.VectorType(ir.FloatType(), LANES // 2)

Vector = Any


class VectorType(types.Type):
    pass


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: VectorType) -> None:
        super().__init__(manager, vector_type, FLOATS)


VECTOR = VectorType("Vector")


def instruction(result: types.Type) -> Callable[[Callable[..., Any]], Any]:
    """Makes a function that emits LLVM code, `emit(builder, *arguments)`, callable from kernels."""

    return lambda emit: variadic(lambda _: result, lambda context, builder, _, values: emit(builder, *values))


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


@instruction(types.boolean)
def _all_less(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    less = builder.fcmp_ordered("<", a, as_vector(builder, b))
    return call(builder, f"llvm.vector.reduce.and.v{LANES}i1", ir.IntType(1), less)


@instruction(VECTOR)
def lane_numbers(builder: ir.IRBuilder) -> ir.Value:
    return FLOATS([float(lane) for lane in range(LANES)])


@instruction(VECTOR)
def low_halves(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.shuffle_vector(a, b, INTS([side + i for side in (0, LANES) for i in range(LANES // 2)]))


@instruction(VECTOR)
def high_halves(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.shuffle_vector(
        a, b, INTS([side + i for side in (0, LANES) for i in range(LANES // 2, LANES)])
    )


@instruction(VECTOR)
def sqrt(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    return call(builder, f"llvm.sqrt.v{LANES}f32", FLOATS, x)


@instruction(types.float32)
def total(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """The sum of the lanes."""
    name = f"llvm.vector.reduce.fadd.v{LANES}f32"
    return call(builder, name, FLOATS.element, FLOATS.element(-0.0), x, fastmath=["reassoc"])


def by_register(builder: ir.IRBuilder, emit: Callable[..., ir.Value], *vectors: ir.Value) -> ir.Value:
    """Emits an instruction for each of the two registers of the vectors."""
    half = LANES // 2
    orders = (ir.VectorType(INT, half)(list(range(first, first + half))) for first in (0, half))
    halves = [emit(*(builder.shuffle_vector(x, x, lanes) for x in vectors)) for lanes in orders]
    return builder.shuffle_vector(*halves, INTS(list(range(LANES))))


@instruction(VECTOR)
def _root_of_two(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """2^(k/32), where k is the lowest five bits of x."""
    low, high = (_REGISTER([2 ** (k / 32) for k in range(first, first + 16)]) for first in (0, 16))
    look_up = partial(call, builder, "llvm.x86.avx512.vpermi2var.ps.512", _REGISTER)
    return by_register(builder, lambda k: look_up(low, k, high), builder.bitcast(x, INTS))


@instruction(VECTOR)
def _scale(builder: ir.IRBuilder, x: ir.Value, exponent: ir.Value) -> ir.Value:
    """x times 2 to the exponent rounded down. An infinite exponent gives 0 or infinity, even for NaN."""
    scale = partial(call, builder, "llvm.x86.avx512.mask.scalef.ps.512", _REGISTER)
    unmasked = _REGISTER(ir.Undefined), ir.IntType(16)(-1), INT(4)
    return by_register(builder, lambda *operands: scale(*operands, *unmasked), x, exponent)


@instruction(VECTOR)
def _as_exponent(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    return builder.bitcast(builder.shl(builder.bitcast(x, INTS), INTS([23] * LANES)), FLOATS)


@instruction(VECTOR)
def _eighths_power(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """2^(k/8 - 127), where k is the lowest eleven bits of x. It needs AVX2."""
    # Shifted, k is the exponent and three bits of the mantissa. The table holds what these three lack.
    lacks = ir.VectorType(INT, 8)([round((2 ** (k / 8) - 1 - k / 8) * 2**23) for k in range(8)])
    k, look_up = builder.bitcast(x, INTS), partial(call, builder, "llvm.x86.avx2.permd", lacks.type, lacks)
    bits = builder.add(builder.shl(k, INTS([20] * LANES)), by_register(builder, look_up, k))
    return builder.bitcast(bits, FLOATS)


# The polynomials are exactly 1 at 0, so that a long memory does not drift.
def _exp2_avx512(x: Vector) -> Vector:
    rounder = 1.5 * 2**18  # leaves the nearest multiple of 1/32 in the sum's low bits
    rounded = x + rounder
    nearest = rounded - rounder
    f = x - nearest
    return _scale(_root_of_two(rounded) * (1.0 + f * (0.69314718 + f * 0.24022651)), nearest)


def _exp2_avx2(x: Vector) -> Vector:
    rounder = 1.5 * 2**20 + 127  # as below, for the nearest multiple of 1/8
    rounded = x + rounder
    f = x - (rounded - rounder)
    return _eighths_power(rounded) * (1.0 + f * (0.69314718 + f * (0.24025764 + f * 0.05550932)))


def _exp2_portable(x: Vector) -> Vector:
    rounder = 1.5 * 2**23 + 127  # leaves the nearest integer, plus the exponent's bias, in the sum's low bits
    rounded = x + rounder
    f = x - (rounded - rounder)
    power = 1.0 + f * (0.693146978 + f * (0.24022242 + f * (0.05550734 + f * (0.00967151 + f * 0.00132647))))
    return power * _as_exponent(rounded)


exp2_in_range = inlined({32: _exp2_avx512, 16: _exp2_avx2, 8: _exp2_portable}[LANES])


@inlined
def in_range(square: Vector) -> bool:
    """Whether exponents with at most these squares suit `exp2_in_range`."""
    return _AVX512 or _all_less(square, 126.0**2)


@inlined
def exp2(x: Vector) -> Vector:
    """2^x to 3e-7; 0 and infinity beyond float32's range, and NaN for NaN."""
    if not _AVX512:
        x = if_less(x, -127.0, -127.0, x)
        x = if_less(128.0, x, 128.0, x)
    return exp2_in_range(x)


@inlined
def sigmoid(x: Vector) -> Vector:
    return 1.0 / (1.0 + exp2(x * -LOG2_E))


@inlined
def silu_slope(x: Vector, sigmoid_x: Vector) -> Vector:
    return sigmoid_x * (1.0 + x * (1.0 - sigmoid_x))


@inlined
def softplus(x: Vector) -> tuple[Vector, Vector]:
    """Its value and its slope.

    The value is max(x, 0) + log(1 + e) for e = exp(-|x|), with the logarithm as 2 atanh(e / (2 + e)).
    """
    exponent = if_less(x, 0.0 - x, x, 0.0 - x) * LOG2_E
    e = exp2_in_range(if_less(exponent, -127.0, -127.0, exponent))
    s = e / (2.0 + e)
    q = s * s
    r = q * q  # the even and the odd terms are two short chains, which the processor overlaps
    series = 2.0 + r * (2 / 5 + r * (2 / 9 + r * (2 / 13))) + q * (2 / 3 + r * (2 / 7 + r * (2 / 11)))
    return if_less(x, 0.0, 0.0, x) + s * series, if_less(x, 0.0, e, 1.0) / (1.0 + e)
