"""Matrices in raw memory: views, vector access and copies.

`load` and `store` move whole vectors, so they suit the padded matrices of a workspace. `read` and `write`
stop at the last column, so they suit tensors. All four need neighbouring columns.
"""

from typing import NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ssmcast.ops.kernels.routines import inlined, routine
from ssmcast.ops.kernels.vector import (
    FLOATS,
    INT,
    INTS,
    LANES,
    VECTOR,
    call,
    instruction,
    spread,
    vector,
)


class Matrix(NamedTuple):
    address: int
    rows: int
    columns: int
    row_step: int  # in floats
    column_step: int


MATRIX = types.NamedUniTuple(types.int64, len(Matrix._fields), Matrix)
WORD = ir.IntType(64)
_BLOCK = LANES // 2  # the side of the squares in which matrices are transposed


def pointer(builder: ir.IRBuilder, matrix: ir.Value, i: ir.Value, j: ir.Value, to: ir.Type) -> ir.Value:
    """A number may lie at any column step; a vector's columns are neighbours."""
    m = Matrix(*cgutils.unpack_tuple(builder, matrix))
    column = builder.mul(j, m.column_step) if to == FLOATS.element else j
    start = builder.inttoptr(m.address, FLOATS.element.as_pointer())
    return builder.bitcast(
        builder.gep(start, [builder.add(builder.mul(i, m.row_step), column)]), to.as_pointer()
    )


def _inside(builder: ir.IRBuilder, matrix: ir.Value, j: ir.Value) -> ir.Value:
    left = builder.trunc(builder.sub(builder.extract_value(matrix, 2), j), INT)
    return builder.icmp_signed("<", INTS(list(range(LANES))), spread(builder, left))


@instruction(types.float32)
def item(builder: ir.IRBuilder, matrix: ir.Value, i: ir.Value, j: ir.Value) -> ir.Value:
    return builder.load(pointer(builder, matrix, i, j, FLOATS.element))


@instruction(types.void)
def set_item(builder: ir.IRBuilder, matrix: ir.Value, i: ir.Value, j: ir.Value, value: ir.Value) -> None:
    builder.store(value, pointer(builder, matrix, i, j, FLOATS.element))


@instruction(VECTOR)
def load(builder: ir.IRBuilder, matrix: ir.Value, i: ir.Value, j: ir.Value) -> ir.Value:
    return builder.load(pointer(builder, matrix, i, j, FLOATS), align=4)


@instruction(types.void)
def store(builder: ir.IRBuilder, matrix: ir.Value, i: ir.Value, j: ir.Value, value: ir.Value) -> None:
    builder.store(value, pointer(builder, matrix, i, j, FLOATS), align=4)


@instruction(types.void)
def add(builder: ir.IRBuilder, matrix: ir.Value, i: ir.Value, j: ir.Value, value: ir.Value) -> None:
    place = pointer(builder, matrix, i, j, FLOATS)
    builder.store(builder.fadd(builder.load(place, align=4), value, flags=["contract"]), place, align=4)


@instruction(VECTOR)
def read(builder: ir.IRBuilder, matrix: ir.Value, i: ir.Value, j: ir.Value) -> ir.Value:
    """Lanes past the last column are zero."""
    place, mask = pointer(builder, matrix, i, j, FLOATS), _inside(builder, matrix, j)
    return call(builder, f"llvm.masked.load.v{LANES}f32.p0", FLOATS, place, INT(4), mask, FLOATS(None))


@instruction(types.void)
def write(builder: ir.IRBuilder, matrix: ir.Value, i: ir.Value, j: ir.Value, value: ir.Value) -> None:
    place, mask = pointer(builder, matrix, i, j, FLOATS), _inside(builder, matrix, j)
    whole = builder.icmp_signed("<=", builder.add(j, WORD(LANES)), builder.extract_value(matrix, 2))
    with builder.if_else(whole) as (plain, masked):  # masked stores are slow without AVX-512
        with plain:
            builder.store(value, place, align=4)
        with masked:
            call(builder, f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), value, place, INT(4), mask)


def fetch_vector(builder: ir.IRBuilder, place: ir.Value) -> None:
    start = builder.bitcast(place, FLOATS.element.as_pointer())
    for line in range(0, LANES, 16):
        call(
            builder,
            "llvm.prefetch.p0",
            ir.VoidType(),
            builder.gep(start, [INT(line)]),
            INT(0),
            INT(2),
            INT(1),
        )


@instruction(types.void)
def prefetch(builder: ir.IRBuilder, matrix: ir.Value, i: ir.Value, j: ir.Value) -> None:
    """Asks for a vector to be brought to the second-level cache. It need not lie inside the matrix."""
    fetch_vector(builder, pointer(builder, matrix, i, j, FLOATS))


@instruction(types.void)
def _transpose_block(builder: ir.IRBuilder, to: ir.Value, source: ir.Value, i: ir.Value, j: ir.Value) -> None:
    """k rounds of interleaving the upper rows with the lower ones transpose 2^k rows."""
    row, half = ir.VectorType(FLOATS.element, _BLOCK), _BLOCK // 2
    rows = [
        builder.load(pointer(builder, source, builder.add(j, WORD(k)), i, row), align=4)
        for k in range(_BLOCK)
    ]
    zipped = [lane + side for lane in range(_BLOCK) for side in (0, _BLOCK)]
    orders = [ir.VectorType(INT, _BLOCK)(lanes) for lanes in (zipped[:_BLOCK], zipped[_BLOCK:])]
    for _ in range(_BLOCK.bit_length() - 1):
        rows = [
            builder.shuffle_vector(rows[k], rows[k + half], order) for k in range(half) for order in orders
        ]
    for k, value in enumerate(rows):
        builder.store(value, pointer(builder, to, builder.add(i, WORD(k)), j, row), align=4)


@inlined
def rows_of(m: Matrix, first: int, count: int) -> Matrix:
    """A view of as many of these rows as exist."""
    count = min(count, m.rows - first)
    return Matrix(m.address + 4 * first * m.row_step, count, m.columns, m.row_step, m.column_step)


@inlined
def transposed(m: Matrix) -> Matrix:
    return Matrix(m.address, m.columns, m.rows, m.column_step, m.row_step)


@inlined
def columns_of(m: Matrix, first: int, count: int) -> Matrix:
    return transposed(rows_of(transposed(m), first, count))


@inlined
def repeated(m: Matrix) -> Matrix:
    """The first row, in every row."""
    return Matrix(m.address, m.rows, m.columns, 0, m.column_step)


@inlined
def panels(m: Matrix) -> Matrix:
    """A padded matrix's memory, holding one vector of columns after another. Only `panel` reaches them."""
    return Matrix(m.address, m.rows, m.columns, LANES, m.rows)


@inlined
def panel(m: Matrix, j: int) -> Matrix:
    """The vector of columns from `j` on, of a plain matrix or of `panels`."""
    return Matrix(m.address + 4 * j * m.column_step, m.rows, min(LANES, m.columns - j), m.row_step, 1)


@routine
def clear(m: Matrix) -> None:
    for i in range(m.rows):
        for j in range(0, m.columns, LANES):
            store(m, i, j, vector(0.0))


@routine
def copy(to: Matrix, source: Matrix) -> None:
    """Copies what fits, from a source of any layout. Padding stays as it is."""
    to = columns_of(rows_of(to, 0, source.rows), 0, source.columns)
    if source.column_step == 1:
        whole = to.columns & -LANES
        for i in range(to.rows):
            for j in range(0, whole, LANES):
                store(to, i, j, load(source, i, j))
            if whole < to.columns:
                write(to, i, whole, read(source, i, whole))
        return
    rows = to.rows - to.rows % _BLOCK if source.row_step == 1 else 0
    columns = to.columns - to.columns % _BLOCK
    for j in range(0, columns, _BLOCK):
        for i in range(0, rows, _BLOCK):
            _transpose_block(to, transposed(source), i, j)
    for i in range(to.rows):
        for j in range(columns if i < rows else 0, to.columns):
            set_item(to, i, j, item(source, i, j))


@routine
def add_matrix(to: Matrix, m: Matrix) -> None:
    for i in range(m.rows):
        for j in range(0, m.columns, LANES):
            add(to, i, j, load(m, i, j))


@routine
def add_rows(sums: Matrix, m: Matrix) -> None:
    for j in range(0, m.columns, LANES):
        column = vector(0.0)
        for i in range(m.rows):
            column += load(m, i, j)
        add(sums, 0, j, column)
