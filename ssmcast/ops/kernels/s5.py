"""All that lies between the three matrix products of an S5 layer. Widths are whole vectors.

The products' results may be bfloat16, and are overwritten with the next product's input. States, sums and the
layer's output are always float32.
"""

from collections.abc import Callable

from llvmlite import ir

from ssmcast.ops.kernels.bfloat import fetch, put
from ssmcast.ops.kernels.compiler import Job
from ssmcast.ops.kernels.matrix import item, load, store
from ssmcast.ops.kernels.norm import normalise_rows, stage_norm
from ssmcast.ops.kernels.routines import routine
from ssmcast.ops.kernels.tiles import share
from ssmcast.ops.kernels.vector import (
    FLOATS,
    INTS,
    LANES,
    LOG2_E,
    VECTOR,
    exp2,
    if_less,
    instruction,
    sigmoid,
)

_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


@instruction(VECTOR)
def _times(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """The products of complex numbers, each with its two parts in neighbouring lanes."""

    def rearranged(x: ir.Value, source: Callable[[int], int]) -> ir.Value:
        return builder.shuffle_vector(x, x, INTS([source(lane) for lane in range(LANES)]))

    real, imaginary = rearranged(a, lambda lane: lane & ~1), rearranged(a, lambda lane: lane | 1)
    signed = builder.fmul(imaginary, FLOATS([-1.0, 1.0] * (LANES // 2)))
    crossed = builder.fmul(signed, rearranged(b, lambda lane: lane ^ 1), flags=["contract"])
    return builder.fadd(builder.fmul(real, b, flags=["contract"]), crossed, flags=["contract"])


@routine
def scan(job: Job) -> None:
    """Turns the task's columns of `u` into states, moves `state` to the end, and fills `at_stops`."""
    first, end = share(job.u.columns // LANES, job.task, job.tasks)
    u, bfloat, stop = job.u, job.bfloat, 0
    for sequence in range(job.state.rows):
        for i in range(sequence * job.length, (sequence + 1) * job.length):
            for j in range(first * LANES, end * LANES, LANES):
                decay, gain = load(job.factors, 0, j), load(job.factors, 1, j)
                h = _times(decay, load(job.state, sequence, j)) + _times(gain, fetch(u, i, j, bfloat))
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
