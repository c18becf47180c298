"""The matrix product, in float32 or with factors rounded to bfloat16. Its sums are float32 either way.

A right factor is read in panels, each one vector wide. `panels` lays these out one after another, so that a
product runs through memory in order. In bfloat16, each float's place holds two neighbours along the sum.
"""

from collections.abc import Callable
from functools import partial

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ssmcast.ops.kernels.bfloat import add_pair_products, pair_columns, pair_rows
from ssmcast.ops.kernels.compiler import Job
from ssmcast.ops.kernels.matrix import (
    WORD,
    Matrix,
    clear,
    columns_of,
    copy,
    fetch_vector,
    panel,
    panels,
    pointer,
    rows_of,
    transposed,
)
from ssmcast.ops.kernels.routines import inlined, routine
from ssmcast.ops.kernels.vector import BFLOAT, FLOATS, LANES, REGISTERS, call, instruction, spread

_HEIGHT = 8 if REGISTERS > 16 else 6  # rows of sums, two registers each, that leave room for the factors


def _add_product(builder: ir.IRBuilder, sums: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.fadd(sums, builder.fmul(a, b, flags=["contract"]), flags=["contract"])


def _emit_block(
    accumulate: Callable[..., ir.Value], whole: bool, builder: ir.IRBuilder, *arguments: ir.Value
) -> None:
    """`_HEIGHT` rows from `first` on, of one panel. Unless `whole`, missing rows repeat the last."""
    out, start, a, b, first, j = arguments
    last = builder.sub(builder.extract_value(a, 1), WORD(1))
    rows = [builder.add(first, WORD(i)) for i in range(_HEIGHT)]
    rows = rows if whole else [call(builder, "llvm.smin.i64", WORD, i, last) for i in rows]
    starts = [pointer(builder, start, i, j, FLOATS) for i in rows]
    with builder.if_then(builder.icmp_signed(">", builder.extract_value(start, 3), WORD(0))):
        for place in starts:  # unless they are one row. They are added last, so the product need not wait
            fetch_vector(builder, place)
    sums = [cgutils.alloca_once_value(builder, FLOATS(None)) for _ in rows]
    with cgutils.for_range(builder, builder.extract_value(a, 2)) as loop:
        right = builder.load(pointer(builder, b, loop.index, WORD(0), FLOATS), align=4)
        for i, place in zip(rows, sums, strict=True):
            left = spread(builder, builder.load(pointer(builder, a, i, loop.index, FLOATS.element)))
            builder.store(accumulate(builder, builder.load(place), left, right), place)
    totals = [
        builder.fadd(builder.load(x), builder.load(y, align=4)) for x, y in zip(sums, starts, strict=True)
    ]
    for i, total in zip(rows, totals, strict=True):
        builder.store(total, pointer(builder, out, i, j, FLOATS), align=4)


def _product(accumulate: Callable[..., ir.Value]) -> Callable[[Matrix, Matrix, Matrix, Matrix], None]:
    block, last_block = (
        instruction(types.void)(partial(_emit_block, accumulate, whole)) for whole in (True, False)
    )

    def product(out: Matrix, start: Matrix, a: Matrix, b: Matrix) -> None:
        # The larger factor is passed through once, while the other stays in the cache.
        band = _HEIGHT if a.column_step > 1 else a.rows
        for top in range(0, a.rows, band):
            for j in range(0, b.columns, LANES):
                for i in range(top, top + band, _HEIGHT):
                    if i + _HEIGHT <= a.rows:
                        block(out, start, a, panel(b, j), i, j)
                    else:
                        last_block(out, start, a, panel(b, j), i, j)

    return routine(product, apart=True)


# out = start + a @ b. `a` may have any layout, the others are padded, and `start` may be `out`.
multiply = _product(_add_product)
_multiply_pairs = _product(add_pair_products)


@routine
def stage(to: Matrix, weight: Matrix) -> None:
    """Copies a weight of any layout into panels, and clears their further rows."""
    for j in range(0, weight.columns, LANES):
        copy(panel(to, j), columns_of(weight, j, LANES))
        clear(rows_of(panel(to, j), weight.rows, to.rows))


def _round_staged(job: Job, weight: Matrix) -> None:
    if job.bfloat:
        for j in range(0, weight.columns, LANES):
            pair_rows(panel(panels(weight), j), panel(panels(weight), j))


def _project(job: Job, out: Matrix, start: Matrix, x: Matrix, weight: Matrix) -> None:
    multiply(out, start, x, panels(weight))


def _project_rounded(job: Job, out: Matrix, start: Matrix, x: Matrix, weight: Matrix) -> None:
    if job.bfloat:
        _multiply_pairs(out, start, pair_columns(job.left, x), panels(weight))
    else:
        multiply(out, start, x, panels(weight))


def _add_outer(job: Job, sums: Matrix, a: Matrix, b: Matrix) -> None:
    multiply(sums, sums, transposed(a), b)


def _add_outer_rounded(job: Job, sums: Matrix, a: Matrix, b: Matrix) -> None:
    if job.bfloat:
        right = pair_rows(panels(job.right), rows_of(b, 0, a.rows))
        _multiply_pairs(sums, sums, transposed(pair_rows(job.left, a)), right)
    else:
        multiply(sums, sums, transposed(a), b)


# These three heed `job.bfloat` where the processor multiplies bfloat16, with `job.left` and `job.right` for
# the rounded factors. A weight for `project` goes through `stage`, and then through `round_staged`.
round_staged = inlined(_round_staged if BFLOAT else lambda job, weight: None)
project = inlined(_project_rounded if BFLOAT else _project)  # out = start + x @ weight
add_outer_products = inlined(_add_outer_rounded if BFLOAT else _add_outer)  # sums += a.T @ b
