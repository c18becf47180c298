"""Dropout whose mask is a hash of a seed and each element's place, so it is never stored."""

from llvmlite import ir

from ssmcast.ops.kernels.compiler import Job
from ssmcast.ops.kernels.matrix import read, write
from ssmcast.ops.kernels.routines import routine
from ssmcast.ops.kernels.tiles import share
from ssmcast.ops.kernels.vector import FLOATS, INT, INTS, LANES, VECTOR, if_less, instruction, spread, vector


@instruction(VECTOR)
def _draw(builder: ir.IRBuilder, seed: ir.Value, place: ir.Value) -> ir.Value:
    """Whole numbers, uniform below 2^24, by MurmurHash3's finaliser with half of the seed in each round."""
    bits = builder.add(spread(builder, builder.trunc(place, INT)), INTS(list(range(LANES))))
    halves = seed, builder.lshr(seed, seed.type(32))
    for half, shift, factor in zip(halves, (16, 13), (0x85EBCA6B, 0xC2B2AE35), strict=True):
        bits = builder.add(bits, spread(builder, builder.trunc(half, INT)))
        bits = builder.xor(bits, builder.lshr(bits, INTS([shift] * LANES)))
        bits = builder.mul(bits, INTS([factor] * LANES))
    return builder.sitofp(builder.lshr(bits, INTS([8] * LANES)), FLOATS)


@routine
def drop(job: Job) -> None:
    """`job.x` is one row, of which `job.dropped` in 2^24 elements become zero."""
    first, end = share((job.x.columns + LANES - 1) // LANES, job.task, job.tasks)
    factor = vector(2**24 / (2**24 - job.dropped))
    for j in range(first * LANES, end * LANES, LANES):
        write(job.y, 0, j, read(job.x, 0, j) * if_less(_draw(job.seed, j), job.dropped, 0.0, factor))
