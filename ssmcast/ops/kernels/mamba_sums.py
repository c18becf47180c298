"""Adds up the sums that the tasks of `mamba.backward` leave, into gradients in the parameters' own layouts.

It runs on the same workspace, in which `job.spacing` floats part one task's matrices from the next's.
"""

from ssmcast.ops.kernels.compiler import Job
from ssmcast.ops.kernels.matrix import Matrix, columns_of, copy, load, rows_of, store, transposed, write
from ssmcast.ops.kernels.routines import inlined, routine
from ssmcast.ops.kernels.tiles import share
from ssmcast.ops.kernels.vector import LANES, Vector


@inlined
def _over_tasks(job: Job, own: Matrix, i: int, j: int) -> Vector:
    first = j - job.task * job.spacing
    total = load(own, i, first)
    for task in range(1, job.tasks):
        total += load(own, i, first + task * job.spacing)
    return total


def _collect(job: Job, to: Matrix, own: Matrix) -> None:
    """This task's share of the rows. `to` may have no rows."""
    first, end = share(to.rows, job.task, job.tasks)
    for i in range(first, end):
        for j in range(0, to.columns, LANES):
            write(to, i, j, _over_tasks(job, own, i, j))


def _collect_transposed(job: Job, to: Matrix, own: Matrix, times_A: bool) -> None:
    first, end = share(own.rows, job.task, job.tasks)
    for i in range(first, end):
        for j in range(0, own.columns, LANES):
            total = _over_tasks(job, own, i, j)
            store(own, i, j, total * load(job.A, i, j) if times_A else total)
    copy(columns_of(to, first, end - first), transposed(rows_of(own, first, end - first)))


collect, collect_transposed = routine(_collect, apart=True), routine(_collect_transposed, apart=True)


@routine
def gradients(job: Job) -> None:
    inner, z_start = job.u.columns, job.xz.columns // 2
    for half in range(2):
        to, own = half * inner, half * z_start
        collect(job, rows_of(job.to_in_proj, to, inner), rows_of(job.d_in_proj, own, inner))
        collect(job, columns_of(job.to_in_bias, to, inner), columns_of(job.d_in_bias, own, inner))
    for gradient, sums in (
        (job.to_conv_bias, job.d_conv_bias),
        (job.to_x_proj, job.d_x_proj),
        (job.to_dt_bias, job.d_dt_bias),
        (job.to_D, job.d_D),
        (job.to_out_proj, job.d_out_proj),
        (job.to_out_bias, job.d_out_bias),
        (job.to_norm_weight, job.d_norm_weight),
        (job.to_norm_bias, job.d_norm_bias),
    ):
        collect(job, gradient, sums)
    collect_transposed(job, job.to_taps, job.d_taps, False)
    collect_transposed(job, job.to_dt_proj, job.d_dt_proj_t, False)
    collect_transposed(job, job.to_A_log, job.d_A, True)
