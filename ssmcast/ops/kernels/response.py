"""The impulse response of S4's systems, forward and backward, one vector of channels at a time.

`ops.modal` defines the systems. Here a system is a matrix: n rows each of poles, left, right, B and C.
"""

from ssmcast.ops.kernels.compiler import Job
from ssmcast.ops.kernels.matrix import Matrix, add, clear, columns_of, copy, load, rows_of, store, write
from ssmcast.ops.kernels.routines import inlined, routine
from ssmcast.ops.kernels.tiles import share
from ssmcast.ops.kernels.vector import LANES, Vector, vector

_FLOOR = 1e-20  # added to decaying states, it keeps them above the subnormal numbers, which are slow


@inlined
def _fields(system: Matrix) -> tuple[Matrix, Matrix, Matrix, Matrix, Matrix]:
    n = system.rows // 5
    poles, left, right = rows_of(system, 0, n), rows_of(system, n, n), rows_of(system, 2 * n, n)
    return poles, left, right, rows_of(system, 3 * n, n), rows_of(system, 4 * n, n)


@inlined
def _dot(a: Matrix, b: Matrix) -> Vector:
    half = a.rows // 2
    real = imaginary = vector(0.0)
    for i in range(half):
        real += load(a, i, 0) * load(b, i, 0)
        imaginary += load(a, half + i, 0) * load(b, half + i, 0)
    return real + imaginary


@inlined
def _add_scaled(to: Matrix, m: Matrix, scale: Vector) -> None:
    for i in range(m.rows):
        add(to, i, 0, load(m, i, 0) * scale)


@inlined
def _advance(to: Matrix, x: Matrix, poles: Matrix, sign: float, left: Matrix, feedback: Vector) -> None:
    """to = turn(poles, x) - left * feedback; with a sign of -1, by the conjugate poles. `to` may be `x`."""
    half = x.rows // 2
    for i in range(half):
        a, b = load(poles, i, 0), sign * load(poles, half + i, 0)
        real, imaginary = load(x, i, 0), load(x, half + i, 0)
        store(to, i, 0, _FLOOR - load(left, i, 0) * feedback + a * real - b * imaginary)
        store(to, half + i, 0, _FLOOR - load(left, half + i, 0) * feedback + a * imaginary + b * real)


@routine
def respond(job: Job) -> None:
    poles, left, right, x, C = _fields(job.system)  # the state starts as B, and takes its place
    for run in range(*share(-(-job.systems.columns // LANES), job.task, job.tasks)):
        j = run * LANES
        copy(job.system, columns_of(job.systems, j, LANES))
        for lag in range(job.response.rows):
            write(job.response, lag, j, _dot(C, x))
            _advance(x, x, poles, 1.0, left, _dot(right, x))


@routine
def respond_backward(job: Job) -> None:
    poles, left, right, B, C = _fields(job.system)
    d_poles, d_left, d_right, d_x, d_C = _fields(job.d_system)  # at lag 0, the state's gradient is B's
    n, half, length = B.rows, B.rows // 2, job.d_response.rows
    for run in range(*share(-(-job.systems.columns // LANES), job.task, job.tasks)):
        j = run * LANES
        copy(job.system, columns_of(job.systems, j, LANES))
        copy(job.d_lags, columns_of(job.d_response, j, LANES))
        copy(job.states, B)
        for lag in range(length - 1):
            x = rows_of(job.states, lag * n, n)
            _advance(rows_of(job.states, (lag + 1) * n, n), x, poles, 1.0, left, _dot(right, x))
        clear(job.d_system)
        for lag in range(length - 1, -1, -1):
            x, d_lag, d_feedback = rows_of(job.states, lag * n, n), load(job.d_lags, lag, 0), _dot(left, d_x)
            for i in range(half):
                real, imaginary = load(x, i, 0), load(x, half + i, 0)
                d_real, d_imaginary = load(d_x, i, 0), load(d_x, half + i, 0)
                add(d_poles, i, 0, d_real * real + d_imaginary * imaginary)
                add(d_poles, half + i, 0, d_imaginary * real - d_real * imaginary)
            _add_scaled(d_left, d_x, 0.0 - _dot(right, x))
            _add_scaled(d_right, x, 0.0 - d_feedback)
            _add_scaled(d_C, x, d_lag)
            _advance(d_x, d_x, poles, -1.0, right, d_feedback)
            _add_scaled(d_x, C, d_lag)
        copy(columns_of(job.d_systems, j, LANES), job.d_system)
