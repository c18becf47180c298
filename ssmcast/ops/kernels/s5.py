"""All that lies between the three matrix products of an S5 layer. Widths are whole vectors.

The products' results may be bfloat16, and are overwritten with the next product's input. States, sums and the
layer's output are always float32.
"""

from llvmlite import ir

from ssmcast.ops.kernels.bfloat import fetch, put
from ssmcast.ops.kernels.compiler import Job
from ssmcast.ops.kernels.matrix import item, load, store
from ssmcast.ops.kernels.norm import normalise_rows, stage_norm
from ssmcast.ops.kernels.routines import inlined, routine
from ssmcast.ops.kernels.tiles import share
from ssmcast.ops.kernels.vector import (
    INTS,
    LANES,
    LOG2_E,
    VECTOR,
    Vector,
    exp2,
    if_less,
    instruction,
    sigmoid,
)

_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


@instruction(VECTOR)
def _swap_neighbours(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    return builder.shuffle_vector(x, x, INTS([lane ^ 1 for lane in range(LANES)]))


@inlined
def _times(job: Job, factor: int, j: int, x: Vector) -> Vector:
    """The complex product with a factor, whose two rows hold (re, re) and (-im, im) for each state."""
    return load(job.factors, 2 * factor, j) * x + load(job.factors, 2 * factor + 1, j) * _swap_neighbours(x)


@routine
def scan(job: Job) -> None:
    """Turns the task's columns of `u` into states, moves `state` to the end, and fills `at_stops`."""
    first, end = share(job.u.columns // LANES, job.task, job.tasks)
    u, bfloat, stop = job.u, job.bfloat, 0
    for sequence in range(job.state.rows):
        for i in range(sequence * job.length, (sequence + 1) * job.length):
            for j in range(first * LANES, end * LANES, LANES):
                h = _times(job, 0, j, load(job.state, sequence, j)) + _times(
                    job, 1, j, fetch(u, i, j, bfloat)
                )
                store(job.state, sequence, j, h)
                put(u, i, j, bfloat, h)
            while stop < job.at_stops.rows and item(job.stops, 0, stop) == i:
                for j in range(first * LANES, end * LANES, LANES):
                    store(job.at_stops, stop, j, load(job.state, sequence, j))
                stop += 1


@routine
def activate(job: Job) -> None:
    """z = SELU(z + skip x)."""
    for i in range(*share(job.x.rows, job.task, job.tasks)):
        for j in range(0, job.x.columns, LANES):
            y = fetch(job.z, i, j, job.bfloat) + load(job.skip, 0, j) * load(job.x, i, j)
            below = _SELU_ALPHA * (exp2(y * LOG2_E) - 1.0)
            put(job.z, i, j, job.bfloat, _SELU_SCALE * if_less(y, 0.0, below, y))


@routine
def add_gated(job: Job) -> None:
    """out = x + LayerNorm(z sigmoid(gate))."""
    stage_norm(job)
    for i in range(*share(job.x.rows, job.task, job.tasks)):
        for j in range(0, job.x.columns, LANES):
            store(job.row, 0, j, fetch(job.z, i, j, job.bfloat) * sigmoid(fetch(job.gate, i, j, job.bfloat)))
        normalise_rows(job, job.row, job.row)
        for j in range(0, job.x.columns, LANES):
            store(job.out, i, j, load(job.x, i, j) + load(job.row, 0, j))
