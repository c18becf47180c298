"""bfloat16, which is the upper half of a float32: in matrices, and in pairs as the factors of a product.

A pair takes the place of one float. Pairs need AVX-512 BF16.
"""

from functools import partial

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ssmcast.ops.kernels.matrix import Matrix, load, panel, read, store
from ssmcast.ops.kernels.routines import inlined, routine
from ssmcast.ops.kernels.vector import (
    FLOATS,
    INT,
    INTS,
    LANES,
    VECTOR,
    Vector,
    by_register,
    call,
    instruction,
    vector,
)

_HALVES = ir.VectorType(ir.IntType(16), LANES)


def _pointer(builder: ir.IRBuilder, matrix: ir.Value, i: ir.Value, j: ir.Value) -> ir.Value:
    m = Matrix(*cgutils.unpack_tuple(builder, matrix))
    start = builder.inttoptr(m.address, _HALVES.element.as_pointer())
    place = builder.gep(start, [builder.add(builder.mul(i, m.row_step), j)])
    return builder.bitcast(place, _HALVES.as_pointer())


@instruction(VECTOR)
def _load_halves(builder: ir.IRBuilder, matrix: ir.Value, i: ir.Value, j: ir.Value) -> ir.Value:
    halves = builder.load(_pointer(builder, matrix, i, j), align=2)
    return builder.bitcast(builder.shl(builder.zext(halves, INTS), INTS([16] * LANES)), FLOATS)


@instruction(types.void)
def _store_halves(builder: ir.IRBuilder, matrix: ir.Value, i: ir.Value, j: ir.Value, value: ir.Value) -> None:
    nearest = builder.add(builder.bitcast(value, INTS), INTS([1 << 15] * LANES))
    halves = builder.trunc(builder.lshr(nearest, INTS([16] * LANES)), _HALVES)
    builder.store(halves, _pointer(builder, matrix, i, j), align=2)


@inlined
def fetch(m: Matrix, i: int, j: int, bfloat: int) -> Vector:
    return _load_halves(m, i, j) if bfloat else load(m, i, j)


@inlined
def put(m: Matrix, i: int, j: int, bfloat: int, value: Vector) -> None:
    if bfloat:
        _store_halves(m, i, j, value)
    else:
        store(m, i, j, value)


def _round_together(order: list[int], builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """The lanes of a and then b, rounded to the nearest and put in this order."""
    halves = [
        call(builder, "llvm.x86.avx512bf16.cvtne2ps2bf16.512", _HALVES, *_swapped(builder, x)) for x in (a, b)
    ]
    return builder.bitcast(builder.shuffle_vector(*halves, ir.VectorType(INT, 2 * LANES)(order)), FLOATS)


def _swapped(builder: ir.IRBuilder, x: ir.Value) -> list[ir.Value]:
    """A vector's two registers, the upper one first."""
    lanes = [list(range(first, first + LANES // 2)) for first in (LANES // 2, 0)]
    return [builder.shuffle_vector(x, x, ir.VectorType(INT, LANES // 2)(half)) for half in lanes]


_pair_along = instruction(VECTOR)(partial(_round_together, list(range(2 * LANES))))
_pair_across = instruction(VECTOR)(
    partial(_round_together, [side + lane for lane in range(LANES) for side in (0, LANES)])
)


def add_pair_products(builder: ir.IRBuilder, sums: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
    """Adds both products of each lane's pairs."""
    register = ir.VectorType(FLOATS.element, LANES // 2)
    emit = partial(call, builder, "llvm.x86.avx512bf16.dpbf16ps.512", register)
    return by_register(builder, emit, sums, builder.bitcast(b, INTS), builder.bitcast(a, INTS))


@routine
def pair_columns(to: Matrix, m: Matrix) -> Matrix:
    """Rounds `m` into `to`, with half as many columns, and returns that part."""
    for i in range(m.rows):
        for j in range(0, m.columns, 2 * LANES):
            store(to, i, j >> 1, _pair_along(read(m, i, j), read(m, i, j + LANES)))
    return Matrix(to.address, m.rows, (m.columns + 1) >> 1, to.row_step, 1)


@routine
def pair_rows(to: Matrix, m: Matrix) -> Matrix:
    """The same with half as many rows. `to` may be `panels`, or `m` itself."""
    for i in range(0, m.rows, 2):
        for j in range(0, m.columns, LANES):
            lower = load(m, i + 1, j) if i + 1 < m.rows else vector(0.0)
            store(panel(to, j), i >> 1, 0, _pair_across(load(m, i, j), lower))
    return Matrix(to.address, (m.rows + 1) >> 1, m.columns, to.row_step, to.column_step)
