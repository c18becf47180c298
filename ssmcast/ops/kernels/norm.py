"""RMSNorm and, with `job.centred`, LayerNorm over the rows of a matrix, forward and backward."""

from ssmcast.ops.kernels.compiler import Job
from ssmcast.ops.kernels.matrix import add, clear, copy, load, read, write
from ssmcast.ops.kernels.routines import inlined, routine
from ssmcast.ops.kernels.tiles import share
from ssmcast.ops.kernels.vector import LANES, Vector, if_less, lane_numbers, sqrt, total, vector


@inlined
def _measure(job: Job, i: int) -> tuple[Vector, Vector]:
    """Row `i`'s centre, and the factor that normalises it."""
    x, centre, squares = job.x, vector(0.0), vector(0.0)
    if job.centred:
        for j in range(0, x.columns, LANES):
            centre += read(x, i, j)
        centre = vector(total(centre)) / x.columns
    for j in range(0, x.columns, LANES):
        deviation = if_less(lane_numbers(), x.columns - j, read(x, i, j) - centre, 0.0)
        squares += deviation * deviation
    return centre, 1.0 / sqrt(vector(total(squares) / x.columns + job.eps))


@routine
def forward(job: Job) -> None:
    clear(job.bias)
    copy(job.bias, job.given_bias)
    copy(job.weight, job.given_weight)
    first, end = share(job.x.rows, job.task, job.tasks)
    for i in range(first, end):
        centre, factor = _measure(job, i)
        for j in range(0, job.x.columns, LANES):
            write(
                job.y,
                i,
                j,
                (read(job.x, i, j) - centre) * factor * load(job.weight, 0, j) + load(job.bias, 0, j),
            )


@routine
def backward(job: Job) -> None:
    copy(job.weight, job.given_weight)
    clear(job.d_weight)
    clear(job.d_bias)
    first, end = share(job.x.rows, job.task, job.tasks)
    for i in range(first, end):
        centre, factor = _measure(job, i)
        shift, stretch = vector(0.0), vector(0.0)
        for j in range(0, job.x.columns, LANES):
            unit, d_y = (read(job.x, i, j) - centre) * factor, read(job.d_y, i, j)
            add(job.d_weight, 0, j, d_y * unit)
            add(job.d_bias, 0, j, d_y)
            d_unit = d_y * load(job.weight, 0, j)
            shift += d_unit
            stretch += d_unit * unit
        # Normalising undoes any shift or stretch of the row, so these parts of the gradient drop out.
        shift = vector(total(shift) / job.x.columns if job.centred else 0.0)
        stretch = vector(total(stretch) / job.x.columns)
        for j in range(0, job.x.columns, LANES):
            unit, d_unit = (read(job.x, i, j) - centre) * factor, read(job.d_y, i, j) * load(job.weight, 0, j)
            write(job.d_x, i, j, (d_unit - shift - stretch * unit) * factor)
