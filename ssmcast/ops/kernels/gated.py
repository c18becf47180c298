"""The end of an S4 layer, GLU(linear(GELU(y))), on tiles of rows that stay in the cache."""

import math

from ssmcast.ops.kernels.compiler import Job
from ssmcast.ops.kernels.matrix import (
    Matrix,
    add_rows,
    clear,
    copy,
    load,
    multiply,
    read,
    repeated,
    rows_of,
    store,
    transposed,
    write,
)
from ssmcast.ops.kernels.routines import inlined, routine
from ssmcast.ops.kernels.tiles import share
from ssmcast.ops.kernels.vector import LANES, LOG2_E, Vector, exp2, if_less, sigmoid

_PEAK_DENSITY = 1 / math.sqrt(2 * math.pi)


@inlined
def _normal(x: Vector) -> tuple[Vector, Vector]:
    """The normal distribution function to 1e-7 (Abramowitz and Stegun, 26.2.17), and its density."""
    density = _PEAK_DENSITY * exp2(x * x * (-0.5 * LOG2_E))
    t = 1.0 / (1.0 + 0.2316419 * if_less(x, 0.0, 0.0 - x, x))
    series = 0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429)))
    tail = density * t * series
    return if_less(x, 0.0, tail, 1.0 - tail), density


@inlined
def _tile(job: Job, all_rows: Matrix, index: int) -> Matrix:
    return rows_of(all_rows, index * job.hidden.rows, job.hidden.rows)


@routine
def forward(job: Job) -> None:
    d = job.all_y.columns
    copy(job.value_weight, transposed(rows_of(job.weight, 0, d)))
    copy(job.gate_weight, transposed(rows_of(job.weight, d, d)))
    copy(job.biases, job.bias)
    for index in range(*share(-(-job.all_y.rows // job.hidden.rows), job.task, job.tasks)):
        y, out, gates = (
            _tile(job, job.all_y, index),
            _tile(job, job.all_out, index),
            _tile(job, job.gates, index),
        )
        for i in range(y.rows):
            for j in range(0, d, LANES):
                x = read(y, i, j)
                store(job.hidden, i, j, x * _normal(x)[0])
        hidden = rows_of(job.hidden, 0, y.rows)
        multiply(job.value, repeated(job.biases), hidden, job.value_weight)
        multiply(job.gate, repeated(rows_of(job.biases, 1, 1)), hidden, job.gate_weight)
        for i in range(y.rows):
            for j in range(0, d, LANES):
                gate = sigmoid(load(job.gate, i, j))
                write(out, i, j, load(job.value, i, j) * gate)
                if gates.rows > 0:
                    write(gates, i, j, gate)


@routine
def _start_backward(job: Job, index: int) -> None:
    """Recomputes a tile's GELU and its slope, and takes the gradient through the GLU."""
    y, d_out = _tile(job, job.all_y, index), _tile(job, job.all_d_out, index)
    out, gates = _tile(job, job.all_out, index), _tile(job, job.gates, index)
    for i in range(y.rows):
        for j in range(0, y.columns, LANES):
            x, gate, d = read(y, i, j), read(gates, i, j), read(d_out, i, j)
            below, density = _normal(x)
            store(job.hidden, i, j, x * below)
            store(job.slope, i, j, below + x * density)
            store(job.d_value, i, j, d * gate)
            store(job.d_gate, i, j, d * read(out, i, j) * (1.0 - gate))


@routine
def backward(job: Job) -> None:
    d = job.all_y.columns
    copy(job.weights, job.weight)
    clear(job.d_weight)
    clear(job.d_bias)
    for index in range(*share(-(-job.all_y.rows // job.hidden.rows), job.task, job.tasks)):
        _start_backward(job, index)
        d_y = _tile(job, job.all_d_y, index)
        clear(job.d_hidden)
        for half in range(2):
            d_half = rows_of(job.d_gate if half else job.d_value, 0, d_y.rows)
            d_weight = rows_of(job.d_weight, half * d, d)
            multiply(d_weight, d_weight, transposed(d_half), job.hidden)
            add_rows(rows_of(job.d_bias, half, 1), d_half)
            multiply(job.d_hidden, job.d_hidden, d_half, rows_of(job.weights, half * d, d))
        for i in range(d_y.rows):
            for j in range(0, d, LANES):
                write(d_y, i, j, load(job.d_hidden, i, j) * load(job.slope, i, j))
