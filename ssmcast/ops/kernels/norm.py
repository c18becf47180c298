"""RMSNorm and, with `job.centred`, LayerNorm over the rows of a matrix, forward and backward."""

from ssmcast.ops.kernels.compiler import Job
from ssmcast.ops.kernels.matrix import Matrix, add, clear, copy, load, read, rows_of, write
from ssmcast.ops.kernels.routines import inlined, routine
from ssmcast.ops.kernels.tiles import share
from ssmcast.ops.kernels.vector import LANES, Vector, if_less, lane_numbers, sqrt, total, vector


@inlined
def stage_norm(job: Job) -> None:
    copy(job.norm_weight, job.given_norm_weight)
    clear(job.norm_bias)
    copy(job.norm_bias, job.given_norm_bias)


@inlined
def _mean(sums: Vector, x: Matrix) -> Vector:
    return vector(total(sums)) * (1 / x.columns)


@inlined
def _measure(job: Job, x: Matrix, i: int) -> tuple[Vector, Vector]:
    """Row `i`'s centre, and the factor that normalises it."""
    centre, squares = vector(0.0), vector(0.0)
    if job.centred:
        for j in range(0, x.columns, LANES):
            centre += read(x, i, j)
        centre = _mean(centre, x)
    for j in range(0, x.columns, LANES):
        deviation = if_less(lane_numbers(), x.columns - j, read(x, i, j) - centre, 0.0)
        squares += deviation * deviation
    return centre, 1.0 / sqrt(_mean(squares, x) + job.eps)


@routine
def normalise_rows(job: Job, y: Matrix, x: Matrix) -> None:
    for i in range(x.rows):
        centre, factor = _measure(job, x, i)
        for j in range(0, x.columns, LANES):
            unit = (read(x, i, j) - centre) * factor
            write(y, i, j, unit * load(job.norm_weight, 0, j) + load(job.norm_bias, 0, j))


@routine
def unnormalise_rows(job: Job, d_x: Matrix, d_y: Matrix, x: Matrix) -> None:
    """Fills `d_x`, which may be `d_y`, and adds to `d_norm_weight` and `d_norm_bias`."""
    for i in range(x.rows):
        centre, factor = _measure(job, x, i)
        shift, stretch = vector(0.0), vector(0.0)
        for j in range(0, x.columns, LANES):
            unit, d_scaled = (read(x, i, j) - centre) * factor, read(d_y, i, j)
            add(job.d_norm_weight, 0, j, d_scaled * unit)
            add(job.d_norm_bias, 0, j, d_scaled)
            d_unit = d_scaled * load(job.norm_weight, 0, j)
            shift += d_unit
            stretch += d_unit * unit
        # Normalising undoes any shift or stretch of the row, so these parts of the gradient drop out.
        shift, stretch = _mean(shift, x) if job.centred else vector(0.0), _mean(stretch, x)
        for j in range(0, x.columns, LANES):
            unit, d_unit = (read(x, i, j) - centre) * factor, read(d_y, i, j) * load(job.norm_weight, 0, j)
            write(d_x, i, j, (d_unit - shift - stretch * unit) * factor)


@inlined
def _own_rows(job: Job, m: Matrix) -> Matrix:
    first, end = share(m.rows, job.task, job.tasks)
    return rows_of(m, first, end - first)


@routine
def forward(job: Job) -> None:
    stage_norm(job)
    normalise_rows(job, _own_rows(job, job.y), _own_rows(job, job.x))


@routine
def backward(job: Job) -> None:
    stage_norm(job)
    clear(job.d_norm_weight)
    clear(job.d_norm_bias)
    unnormalise_rows(job, _own_rows(job, job.d_x), _own_rows(job, job.d_y), _own_rows(job, job.x))
