"""The Mamba block's causal depthwise convolution and its SiLU on a tile, forward and backward.

The input is the left half of `xz`. The inputs before the tile follow the scan's n rows in the state.
"""

from ssmcast.ops.kernels.compiler import Job
from ssmcast.ops.kernels.matrix import Matrix, add, load, prefetch, store
from ssmcast.ops.kernels.routines import inlined, routine
from ssmcast.ops.kernels.tiles import Tile
from ssmcast.ops.kernels.vector import LANES, sigmoid, silu_slope, vector

# The columns of the strip. WINDOW is the earlier inputs followed by the tile's.
WINDOW, SUM, D_WINDOW, D_SUM = range(0, 4 * LANES, LANES)


@inlined
def _lay_out(job: Job, xz: Matrix, k: int, steps: int, j: int) -> None:
    past = job.taps.rows - 1
    for i in range(past):
        store(job.strip, i, WINDOW, load(job.states, k * job.depth + job.A.rows + i, j))
    for t in range(steps):
        store(job.strip, past + t, WINDOW, load(xz, k * steps + t, j))
        prefetch(xz, k * steps + t, j + LANES)


@routine
def convolve_tile(job: Job, tile: Tile, xz: Matrix, training: bool) -> None:
    """Fills `u`. Then it advances `states`, or for the backward pass leaves them and fills `u_slope`."""
    strip, taps = job.strip, job.taps
    for k in range(tile.sequences):
        for j in range(0, taps.columns, LANES):
            _lay_out(job, xz, k, tile.steps, j)
            for t in range(tile.steps):
                value = load(job.conv_bias, 0, j)
                for i in range(taps.rows):
                    value += load(taps, i, j) * load(strip, t + i, WINDOW)
                store(strip, t, SUM, value)
            for t in range(tile.steps):  # apart, the two loops are short enough for steps to overlap
                value = load(strip, t, SUM)
                opening = sigmoid(value)
                store(job.u, k * tile.steps + t, j, value * opening)
                if training:
                    store(job.u_slope, k * tile.steps + t, j, silu_slope(value, opening))
            for i in range(0 if training else taps.rows - 1):
                store(job.states, k * job.depth + job.A.rows + i, j, load(strip, tile.steps + i, WINDOW))


@routine
def unconvolve_tile(job: Job, tile: Tile, xz: Matrix) -> None:
    """From `d_u`, fills the left half of `d_xz`, adds to `d_taps` and `d_conv_bias`, rewinds `d_states`."""
    strip, taps, steps, past = job.strip, job.taps, tile.steps, job.taps.rows - 1
    for k in range(tile.sequences):
        first, state = k * steps, k * job.depth + job.A.rows
        for j in range(0, taps.columns, LANES):
            _lay_out(job, xz, k, steps, j)
            d_bias = vector(0.0)
            for t in range(steps):
                d_sum = load(job.d_u, first + t, j) * load(job.u_slope, first + t, j)
                d_bias += d_sum
                store(strip, t, D_SUM, d_sum)
                store(strip, t, D_WINDOW, vector(0.0))
            add(job.d_conv_bias, 0, j, d_bias)
            for i in range(past):
                store(strip, steps + i, D_WINDOW, load(job.d_states, state + i, j))
            for i in range(taps.rows):
                tap, d_tap = load(taps, i, j), vector(0.0)
                for t in range(steps):
                    d_sum = load(strip, t, D_SUM)
                    d_tap += d_sum * load(strip, t + i, WINDOW)
                    add(strip, t + i, D_WINDOW, d_sum * tap)
                add(job.d_taps, i, j, d_tap)
            for i in range(past):
                store(job.d_states, state + i, j, load(strip, i, D_WINDOW))
            for t in range(steps):
                store(job.d_xz, first + t, j, load(strip, past + t, D_WINDOW))
