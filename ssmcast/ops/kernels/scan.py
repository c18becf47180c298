"""The selective scan on a tile, forward and backward, and the two kernels of `selective_scan`.

One vector of channels of one sequence at a time is laid out in `job.strip`, a row for each step, which fits
the first-level cache. Each of the n states then runs through all steps in a register. A is `[n,d]` here, and
B and C are the last 2n columns of `job.selection`. The prefix `d_` marks a gradient.

`u`, `delta`, `y` and their gradients may be whole tensors, in which the tile's rows begin at `origin`.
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
    read,
    set_item,
    store,
    write,
)
from ssmcast.ops.kernels.routines import inlined, routine
from ssmcast.ops.kernels.tiles import (
    Tile,
    count_tiles,
    enter,
    enter_backward,
    first_row,
    gather,
    leave,
    leave_backward,
    scatter,
    tile_at,
    upcoming,
    upcoming_end,
    upcoming_start,
)
from ssmcast.ops.kernels.vector import (
    LANES,
    LOG2_E,
    Vector,
    exp2,
    exp2_in_range,
    high_halves,
    if_less,
    in_range,
    low_halves,
    total,
    vector,
)

# The columns of the strip. DRIVE is delta * u, and h is a state.
DELTA, DRIVE, Y, DECAY, D_H, D_Y, D_DRIVE, D_DELTA = range(0, 8 * LANES, LANES)

Ahead = tuple[Matrix, ...]  # parts of tensors that will be wanted soon, from `tiles.upcoming*`


@inlined
def _strip(job: Job) -> Matrix:
    """With a row step that the compiler knows, one register addresses all columns."""
    return Matrix(job.strip.address, job.strip.rows, 8 * LANES, 9 * LANES, 1)


@inlined
def _lay_out(job: Job, row: int, steps: int, j: int) -> Vector:
    """Returns the largest square of the steps."""
    strip, skip, largest = _strip(job), load(job.D, 0, j), vector(0.0)
    for t in range(steps):
        u, delta = read(job.u, row + t, j), read(job.delta, row + t, j)
        prefetch(job.u, row + t, j + LANES)
        prefetch(job.delta, row + t, j + LANES)
        store(strip, t, DELTA, delta)
        store(strip, t, DRIVE, delta * u)
        store(strip, t, Y, skip * u)
        largest = if_less(largest, delta * delta, delta * delta, largest)
    return largest


@inlined
def _is_tame(job: Job, j: int, s: int, largest: Vector) -> bool:
    """Whether no decay of this state leaves float32's range, which saves guarding each one."""
    rate = load(job.A, s, j) * LOG2_E
    return in_range(rate * rate * largest)


@inlined
def _decay(exponent: Vector, tame: bool) -> Vector:
    return exp2_in_range(exponent) if tame else exp2(exponent)


@inlined
def _run_state(job: Job, first: int, steps: int, j: int, s: int, h: Vector, tame: bool) -> Vector:
    """Takes state `s` through the strip's steps, and adds its part of `y`."""
    strip, selection, n = _strip(job), job.selection, job.A.rows
    rate, B = load(job.A, s, j) * LOG2_E, selection.columns - 2 * n + s
    for t in range(steps):
        h = _decay(rate * load(strip, t, DELTA), tame) * h + load(strip, t, DRIVE) * item(
            selection, first + t, B
        )
        add(strip, t, Y, h * item(selection, first + t, B + n))
    return h


@inlined
def _unwind_state(job: Job, first: int, steps: int, j: int, s: int, d_h: Vector, tame: bool) -> Vector:
    """Takes the gradient of state `s` back through the strip's steps, and records it with their decays."""
    strip, selection, n = _strip(job), job.selection, job.A.rows
    rate, B = load(job.A, s, j) * LOG2_E, selection.columns - 2 * n + s
    for t in range(steps - 1, -1, -1):
        decay = _decay(rate * load(strip, t, DELTA), tame)
        d_h += load(strip, t, D_Y) * item(selection, first + t, B + n)
        store(strip, t, DECAY, decay)
        store(strip, t, D_H, d_h)
        add(strip, t, D_DRIVE, d_h * item(selection, first + t, B))
        d_h *= decay
    return d_h


@inlined
def _replay_state(job: Job, first: int, steps: int, j: int, s: int, h: Vector, y: bool) -> None:
    """Runs state `s` beside its recorded gradient, for the gradients that need both, and perhaps `y`."""
    strip, selection, sums, n = _strip(job), job.selection, job.lane_sums, job.A.rows
    A, B, d_A = load(job.A, s, j), selection.columns - 2 * n + s, vector(0.0)
    for t in range(steps):
        drive, d_h, d_y = load(strip, t, DRIVE), load(strip, t, D_H), load(strip, t, D_Y)
        faded = load(strip, t, DECAY) * h
        h = faded + drive * item(selection, first + t, B)
        d_BC = load(sums, s, t * LANES) + low_halves(d_h, d_y) * low_halves(drive, h)
        store(sums, s, t * LANES, d_BC + high_halves(d_h, d_y) * high_halves(drive, h))
        d_exponent = d_h * faded
        add(strip, t, D_DELTA, d_exponent * A)
        d_A += d_exponent * load(strip, t, DELTA)
        if y:
            add(strip, t, Y, h * item(selection, first + t, B + n))
    add(job.d_A, s, j, d_A)


@inlined
def _fetch_share(job: Job, ahead: Ahead, k: int, steps: int, j: int, s: int) -> None:
    """Fetches a little of the next tile with each state, while arithmetic leaves the memory idle."""
    for matrix in ahead:
        rows, t = min(steps, matrix.rows), s
        # Where rows are neighbours, the shares follow one another in memory, which is sooner read.
        first, step = (j * rows, LANES) if matrix.row_step == matrix.columns else (j, matrix.row_step)
        while t < rows and j < matrix.columns:
            prefetch(matrix, k * matrix.rows, first + t * step)
            t += job.A.rows


@routine
def scan_tile(job: Job, tile: Tile, origin: int, ahead: Ahead) -> None:
    """From `u`, `delta` and `selection`, fills `y` and advances `states`."""
    states = job.states
    for k in range(tile.sequences):
        first, state = k * tile.steps, k * job.depth
        for j in range(0, job.u.columns, LANES):
            largest = _lay_out(job, origin + first, tile.steps, j)
            for s in range(job.A.rows):
                _fetch_share(job, ahead, k, tile.steps, j, s)
                h = load(states, state + s, j)
                if _is_tame(job, j, s, largest):  # each branch becomes a loop of its own
                    h = _run_state(job, first, tile.steps, j, s, h, True)
                else:
                    h = _run_state(job, first, tile.steps, j, s, h, False)
                store(states, state + s, j, h)
            for t in range(tile.steps):
                write(job.y, origin + first + t, j, load(_strip(job), t, Y))


@inlined
def _unwind_channels(job: Job, origin: int, ahead: Ahead, k: int, steps: int, j: int, y: bool) -> None:
    strip, d_states, first, state = _strip(job), job.d_states, k * steps, k * job.depth
    row = origin + first
    largest = _lay_out(job, row, steps, j)
    for t in range(steps):
        store(strip, t, D_Y, read(job.d_y, row + t, j))
        store(strip, t, D_DRIVE, vector(0.0))
        store(strip, t, D_DELTA, vector(0.0))
    for s in range(job.A.rows):
        _fetch_share(job, ahead, k, steps, j, s)
        d_h = load(d_states, state + s, j)
        if _is_tame(job, j, s, largest):
            d_h = _unwind_state(job, first, steps, j, s, d_h, True)
        else:
            d_h = _unwind_state(job, first, steps, j, s, d_h, False)
        store(d_states, state + s, j, d_h)
        _replay_state(job, first, steps, j, s, load(job.states, state + s, j), y)
    skip, d_skip = load(job.D, 0, j), vector(0.0)
    for t in range(steps):
        u, d_y, d_drive = read(job.u, row + t, j), load(strip, t, D_Y), load(strip, t, D_DRIVE)
        d_skip += d_y * u
        if y:
            write(job.y, row + t, j, load(strip, t, Y))
        write(job.d_u, row + t, j, d_drive * load(strip, t, DELTA) + d_y * skip)
        write(job.d_delta, row + t, j, d_drive * u + load(strip, t, D_DELTA))
    add(job.d_D, 0, j, d_skip)


@routine
def unwind_tile(job: Job, tile: Tile, origin: int, ahead: Ahead, y: bool) -> None:
    """From `d_y`, fills the other gradients and perhaps `y`, adds to `d_A` and `d_D`, rewinds `d_states`."""
    sums, d_selection, n = job.lane_sums, job.d_selection, job.A.rows
    for k in range(tile.sequences):
        # The gradients of B and C are sums over the channels; until all are in, each is half a vector.
        clear(columns_of(sums, 0, tile.steps * LANES))
        for j in range(0, job.u.columns, LANES):
            _unwind_channels(job, origin, ahead, k, tile.steps, j, y)
        for s in range(n):
            B = d_selection.columns - 2 * n + s
            for t in range(tile.steps):
                d_BC, nothing = load(sums, s, t * LANES), vector(-0.0)
                set_item(d_selection, k * tile.steps + t, B, total(low_halves(d_BC, nothing)))
                set_item(d_selection, k * tile.steps + t, B + n, total(high_halves(d_BC, nothing)))


@inlined
def _gather_selection(job: Job, tile: Tile) -> None:
    n = job.A.rows
    gather(job.selection, job.all_B, tile)
    gather(columns_of(job.selection, n, n), job.all_C, tile)


@routine
def forward(job: Job) -> None:
    copy(job.A, job.given_A)
    copy(job.D, job.given_D)
    for index in range(count_tiles(job)):
        tile, later = tile_at(job, index), tile_at(job, index + 1)
        enter(job, tile)
        _gather_selection(job, tile)
        ahead = upcoming(job.u, later), upcoming(job.delta, later), upcoming(job.y, later)
        scan_tile(job, tile, first_row(tile), (*ahead, upcoming_end(job, tile)))
        leave(job, tile)


@routine
def backward(job: Job) -> None:
    copy(job.A, job.given_A)
    copy(job.D, job.given_D)
    clear(job.d_A)
    clear(job.d_D)
    for index in range(count_tiles(job) - 1, -1, -1):
        tile, later = tile_at(job, index), tile_at(job, index - 1)
        enter_backward(job, tile)
        _gather_selection(job, tile)
        inputs = upcoming(job.u, later), upcoming(job.delta, later), upcoming(job.d_y, later)
        outputs = upcoming(job.d_u, later), upcoming(job.d_delta, later), upcoming_start(job, later)
        unwind_tile(job, tile, first_row(tile), (*inputs, *outputs), False)
        scatter(job.all_d_selection, job.d_selection, tile)
        leave_backward(job, tile)
