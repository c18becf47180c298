"""The selective scan on a tile, forward and backward, and the two kernels of `selective_scan`.

One vector of channels of one sequence at a time is laid out in `job.strip`, a row for each step, which fits
the first-level cache. Each of the n states then runs through all steps in a register. A is `[n,d]` here, and
B and C are the last 2n columns of `job.selection`. The prefix `d_` marks a gradient.
"""

from ssmcast.ops.kernels.compiler import Job
from ssmcast.ops.kernels.matrix import (
    Matrix,
    add,
    clear,
    columns_of,
    copy,
    item,
    load,
    prefetch,
    set_item,
    store,
    transposed,
)
from ssmcast.ops.kernels.routines import inlined, routine
from ssmcast.ops.kernels.tiles import (
    Tile,
    count_tiles,
    enter,
    enter_backward,
    gather,
    leave,
    leave_backward,
    scatter,
    tile_at,
    upcoming,
)
from ssmcast.ops.kernels.vector import LANES, LOG2_E, Vector, exp2, high_halves, low_halves, total, vector

# The columns of the strip. DRIVE is delta * u, and BEFORE the state ahead of the step.
DELTA, DRIVE, Y, DECAY, BEFORE, D_Y, D_DRIVE, D_DELTA = range(0, 8 * LANES, LANES)

Ahead = tuple[Matrix, ...]  # parts of tensors, in the shape of a tile, that will be wanted soon


@inlined
def _lay_out(job: Job, first: int, steps: int, j: int) -> None:
    strip, skip = job.strip, load(job.D, 0, j)
    for t in range(steps):
        u, delta = load(job.u, first + t, j), load(job.delta, first + t, j)
        store(strip, t, DELTA, delta)
        store(strip, t, DRIVE, delta * u)
        store(strip, t, Y, skip * u)


@inlined
def _run_state(job: Job, first: int, steps: int, j: int, s: int, h: Vector, record: bool, y: bool) -> Vector:
    """Takes state `s` through the strip's steps. It may `record` them, and add its part of `y`."""
    strip, selection, n = job.strip, job.selection, job.A.rows
    rate, B = load(job.A, s, j) * LOG2_E, selection.columns - 2 * n + s
    for t in range(steps):
        decay = exp2(rate * load(strip, t, DELTA))
        if record:
            store(strip, t, DECAY, decay)
            store(strip, t, BEFORE, h)
        h = decay * h + load(strip, t, DRIVE) * item(selection, first + t, B)
        if y:
            add(strip, t, Y, h * item(selection, first + t, B + n))
    return h


@inlined
def _unwind_state(job: Job, first: int, steps: int, j: int, s: int, h: Vector, d_h: Vector) -> Vector:
    """Takes the gradient of state `s` back through the steps just recorded, from their last state `h`."""
    strip, selection, sums, n = job.strip, job.selection, job.lane_sums, job.A.rows
    A, B, d_A = load(job.A, s, j), selection.columns - 2 * n + s, vector(0.0)
    for back in range(steps):
        t = steps - 1 - back
        d_y = load(strip, t, D_Y)
        d_h += d_y * item(selection, first + t, B + n)
        drive, d_BC = load(strip, t, DRIVE), load(sums, s, t * LANES)
        d_BC += low_halves(d_h, d_y) * low_halves(drive, h)
        store(sums, s, t * LANES, d_BC + high_halves(d_h, d_y) * high_halves(drive, h))
        add(strip, t, D_DRIVE, d_h * item(selection, first + t, B))
        d_h, h = d_h * load(strip, t, DECAY), load(strip, t, BEFORE)
        d_exponent = d_h * h
        add(strip, t, D_DELTA, d_exponent * A)
        d_A += d_exponent * load(strip, t, DELTA)
    add(job.d_A, s, j, d_A)
    return d_h


@inlined
def _fetch_share(job: Job, ahead: Ahead, first: int, steps: int, j: int, s: int) -> None:
    """Fetches a little of the next tile with each state, while arithmetic leaves the memory idle."""
    t = s
    while t < steps:
        for matrix in ahead:
            prefetch(matrix, first + t, j)
        t += job.A.rows


@routine
def scan_tile(job: Job, tile: Tile, ahead: Ahead) -> None:
    """From `u`, `delta` and `selection`, fills `y` and advances `states`."""
    states = job.states
    for k in range(tile.sequences):
        first, state = k * tile.steps, k * job.depth
        for j in range(0, job.u.columns, LANES):
            _lay_out(job, first, tile.steps, j)
            for s in range(job.A.rows):
                _fetch_share(job, ahead, first, tile.steps, j, s)
                h = _run_state(job, first, tile.steps, j, s, load(states, state + s, j), False, True)
                store(states, state + s, j, h)
            for t in range(tile.steps):
                store(job.y, first + t, j, load(job.strip, t, Y))


@inlined
def _unwind_channels(job: Job, ahead: Ahead, k: int, steps: int, j: int, y: bool) -> None:
    strip, d_states, first, state = job.strip, job.d_states, k * steps, k * job.depth
    _lay_out(job, first, steps, j)
    for t in range(steps):
        store(strip, t, D_Y, load(job.d_y, first + t, j))
        store(strip, t, D_DRIVE, vector(0.0))
        store(strip, t, D_DELTA, vector(0.0))
    for s in range(job.A.rows):
        _fetch_share(job, ahead, first, steps, j, s)
        h = _run_state(job, first, steps, j, s, load(job.states, state + s, j), True, y)
        store(d_states, state + s, j, _unwind_state(job, first, steps, j, s, h, load(d_states, state + s, j)))
    skip, d_skip = load(job.D, 0, j), vector(0.0)
    for t in range(steps):
        u, d_y, d_drive = load(job.u, first + t, j), load(strip, t, D_Y), load(strip, t, D_DRIVE)
        d_skip += d_y * u
        if y:
            store(job.y, first + t, j, load(strip, t, Y))
        store(job.d_u, first + t, j, d_drive * load(strip, t, DELTA) + d_y * skip)
        store(job.d_delta, first + t, j, d_drive * u + load(strip, t, D_DELTA))
    add(job.d_D, 0, j, d_skip)


@routine
def unwind_tile(job: Job, tile: Tile, ahead: Ahead, y: bool) -> None:
    """From `d_y`, fills the other gradients and perhaps `y`, adds to `d_A` and `d_D`, rewinds `d_states`."""
    sums, d_selection, n = job.lane_sums, job.d_selection, job.A.rows
    for k in range(tile.sequences):
        # The gradients of B and C are sums over the channels; until all are in, each is half a vector.
        clear(columns_of(sums, 0, tile.steps * LANES))
        for j in range(0, job.u.columns, LANES):
            _unwind_channels(job, ahead, k, tile.steps, j, y)
        for s in range(n):
            B = d_selection.columns - 2 * n + s
            for t in range(tile.steps):
                d_BC, nothing = load(sums, s, t * LANES), vector(-0.0)
                set_item(d_selection, k * tile.steps + t, B, total(low_halves(d_BC, nothing)))
                set_item(d_selection, k * tile.steps + t, B + n, total(high_halves(d_BC, nothing)))


@inlined
def _gather_inputs(job: Job, tile: Tile) -> None:
    n = job.A.rows
    gather(job.u, job.all_u, tile)
    gather(job.delta, job.all_delta, tile)
    gather(job.selection, job.all_B, tile)
    gather(columns_of(job.selection, n, n), job.all_C, tile)


@routine
def forward(job: Job) -> None:
    copy(job.A, transposed(job.given_A))
    copy(job.D, job.given_D)
    for index in range(count_tiles(job)):
        tile = tile_at(job, index)
        enter(job, tile)
        _gather_inputs(job, tile)
        ahead = upcoming(job.all_u, tile, 1), upcoming(job.all_delta, tile, 1), upcoming(job.all_y, tile, 0)
        scan_tile(job, tile, ahead)
        scatter(job.all_y, job.y, tile)
        leave(job, tile)


@routine
def backward(job: Job) -> None:
    copy(job.A, transposed(job.given_A))
    copy(job.D, job.given_D)
    clear(job.d_A)
    clear(job.d_D)
    for index in range(count_tiles(job) - 1, -1, -1):
        tile = tile_at(job, index)
        enter_backward(job, tile)
        _gather_inputs(job, tile)
        gather(job.d_y, job.all_d_y, tile)
        inputs = (
            upcoming(job.all_u, tile, -1),
            upcoming(job.all_delta, tile, -1),
            upcoming(job.all_d_y, tile, -1),
        )
        unwind_tile(
            job, tile, (*inputs, upcoming(job.all_d_u, tile, 0), upcoming(job.all_d_delta, tile, 0)), False
        )
        scatter(job.all_d_u, job.d_u, tile)
        scatter(job.all_d_delta, job.d_delta, tile)
        scatter(job.all_d_selection, job.d_selection, tile)
        leave_backward(job, tile)
