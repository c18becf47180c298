"""Vector access to matrices that may hold bfloat16, which is the upper half of a float32."""

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ssmcast.ops.kernels.matrix import Matrix, load, store
from ssmcast.ops.kernels.routines import inlined
from ssmcast.ops.kernels.vector import FLOATS, INTS, LANES, VECTOR, Vector, instruction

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
