"""The whole Mamba block, a tile at a time, so that nothing between its input and output leaves the cache.

`given_*` are the parameters as torch holds them, and `all_*` the batch's tensors. The halves x and z of `xz`
each begin at a whole vector. `*_t` are transposed weights, for the forward products. Given a norm's
weights, the kernels compute x + block(norm(x)).
"""

from ssmcast.ops.kernels.compiler import Job
from ssmcast.ops.kernels.convolution import convolve_tile, unconvolve_tile
from ssmcast.ops.kernels.matrix import (
    Matrix,
    add_matrix,
    add_rows,
    clear,
    columns_of,
    copy,
    load,
    panels,
    repeated,
    rows_of,
    store,
    transposed,
)
from ssmcast.ops.kernels.norm import normalise_rows, stage_norm, unnormalise_rows
from ssmcast.ops.kernels.product import add_outer_products, multiply, project, round_staged, stage
from ssmcast.ops.kernels.routines import inlined, routine
from ssmcast.ops.kernels.scan import Ahead, scan_tile, unwind_tile
from ssmcast.ops.kernels.tiles import (
    Tile,
    count_tiles,
    enter,
    enter_backward,
    gather,
    kept,
    leave,
    leave_backward,
    live,
    scatter,
    tile_at,
    upcoming,
    upcoming_end,
    upcoming_kept,
    upcoming_start,
)
from ssmcast.ops.kernels.vector import LANES, LOG2_E, exp2, sigmoid, silu_slope, softplus


@inlined
def _stage_shared(job: Job) -> None:
    """The parameters that both passes use in the same layout."""
    stage_norm(job)
    copy(job.taps, transposed(job.given_taps))
    copy(job.conv_bias, job.given_conv_bias)
    copy(job.dt_proj_t, transposed(job.given_dt_proj))
    copy(job.dt_bias, job.given_dt_bias)
    copy(job.D, job.given_D)
    clear(job.A)
    copy(job.A, transposed(job.given_A_log))
    for s in range(job.A.rows):
        for j in range(0, job.A.columns, LANES):
            store(job.A, s, j, 0.0 - exp2(load(job.A, s, j) * LOG2_E))


@inlined
def _gather_input(job: Job, tile: Tile) -> Matrix:
    gather(job.x, job.all_x, tile)
    if job.given_norm_weight.rows:
        normalise_rows(job, job.normal, live(job.x, tile))
    return live(job.normal if job.given_norm_weight.rows else job.x, tile)


@inlined
def _choose_steps(job: Job, tile: Tile, training: bool) -> None:
    """`delta` and perhaps `delta_slope`, from the first columns of `selection`."""
    low_rank = columns_of(live(job.selection, tile), 0, job.dt_proj_t.rows)
    multiply(job.delta, repeated(job.dt_bias), low_rank, job.dt_proj_t)
    for i in range(low_rank.rows):
        for j in range(0, job.delta.columns, LANES):
            delta, slope = softplus(load(job.delta, i, j))
            store(job.delta, i, j, delta)
            if training:
                store(job.delta_slope, i, j, slope)


@inlined
def _halves_ahead(job: Job, later: Tile) -> Ahead:
    xz = upcoming_kept(job.all_xz, later)
    width, start = xz.columns // 2, xz.address
    # Each sequence's rows, as two runs of memory.
    return Matrix(start, 2 * xz.rows, width, width, 1), Matrix(
        start + 4 * xz.rows * width, 2 * xz.rows, width, width, 1
    )


@inlined
def _stage_forward(job: Job) -> None:
    inner = job.u.columns
    clear(job.in_bias)
    for half in range(2):
        first, given = half * job.xz.columns // 2, half * inner
        weight = transposed(rows_of(job.given_in_proj, given, inner))
        stage(columns_of(panels(job.in_proj_t), first, inner), weight)
        copy(columns_of(job.in_bias, first, inner), columns_of(job.given_in_bias, given, inner))
    stage(panels(job.x_proj_t), transposed(job.given_x_proj))
    stage(panels(job.out_proj_t), transposed(job.given_out_proj))
    for weight in job.in_proj_t, job.x_proj_t, job.out_proj_t:
        round_staged(job, weight)
    clear(job.out_bias)
    copy(job.out_bias, job.given_out_bias)
    _stage_shared(job)


@routine
def forward(job: Job) -> None:
    inner, z_start = job.u.columns, job.xz.columns // 2
    _stage_forward(job)
    for index in range(count_tiles(job)):
        tile = tile_at(job, index)
        enter(job, tile)
        xz = kept(job.all_xz, tile) if job.all_xz.rows else job.xz
        project(job, xz, repeated(job.in_bias), _gather_input(job, tile), job.in_proj_t)
        convolve_tile(job, tile, xz, False)
        project(job, job.selection, repeated(job.zeros), live(job.u, tile), job.x_proj_t)
        scatter(job.all_selection, job.selection, tile)
        _choose_steps(job, tile, False)
        for k in range(tile.sequences if job.elapsed.rows else 0):
            add_rows(
                rows_of(job.elapsed, tile.sequence + k, 1), rows_of(job.delta, k * tile.steps, tile.steps)
            )
        later = tile_at(job, index + 1)
        ends = upcoming(job.all_x, later), upcoming(job.all_out, tile), upcoming_end(job, tile)
        scan_tile(job, tile, 0, (*_halves_ahead(job, later), *ends))
        for i in range(tile.sequences * tile.steps):
            for j in range(0, inner, LANES):
                y, z = load(job.y, i, j), load(xz, i, z_start + j)
                gate = z * sigmoid(z)
                store(job.y, i, j, y + gate if job.gate_adds else y * gate)
        project(job, job.out, repeated(job.out_bias), live(job.y, tile), job.out_proj_t)
        if job.given_norm_weight.rows:
            add_matrix(job.out, live(job.x, tile))
        scatter(job.all_out, job.out, tile)
        leave(job, tile)


@inlined
def _unwind_gated_scan(job: Job, tile: Tile, xz: Matrix, later: Tile) -> None:
    """`d_y` comes as the gradient after the gate; `y` leaves gated and `d_delta` before softplus."""
    rows, inner, z_start = tile.sequences * tile.steps, job.u.columns, job.xz.columns // 2
    for i in range(rows):
        for j in range(0, inner, LANES):
            z, d_gated = load(xz, i, z_start + j), load(job.d_y, i, j)
            opening = sigmoid(z)
            store(job.gate, i, j, z * opening)
            store(job.d_xz, i, z_start + j, d_gated * silu_slope(z, opening))
            if not job.gate_adds:
                store(job.d_y, i, j, d_gated * z * opening)
    ends = upcoming(job.all_x, tile), upcoming(job.all_d_x, tile), upcoming(job.all_d_out, later)
    unwind_tile(job, tile, 0, (*_halves_ahead(job, later), *ends, upcoming_start(job, later)), True)
    for i in range(rows if job.d_elapsed.rows else 0):
        add_rows(
            rows_of(job.d_delta, i, 1),
            columns_of(rows_of(job.d_elapsed, tile.sequence + i // tile.steps, 1), 0, inner),
        )
    for i in range(rows):
        for j in range(0, inner, LANES):
            y, gate = load(job.y, i, j), load(job.gate, i, j)
            store(job.y, i, j, y + gate if job.gate_adds else y * gate)
            if not job.gate_adds:
                store(job.d_xz, i, z_start + j, load(job.d_xz, i, z_start + j) * y)
            store(job.d_delta, i, j, load(job.d_delta, i, j) * load(job.delta_slope, i, j))


@inlined
def _stage_backward(job: Job) -> None:
    inner, z_start = job.u.columns, job.xz.columns // 2
    for half in range(2):
        weight = rows_of(job.given_in_proj, half * inner, inner)
        stage(rows_of(panels(job.in_proj), half * z_start, z_start), weight)
    stage(panels(job.x_proj), job.given_x_proj)
    stage(panels(job.out_proj), job.given_out_proj)
    for weight in job.in_proj, job.x_proj, job.out_proj:
        round_staged(job, weight)
    copy(job.dt_proj, job.given_dt_proj)
    _stage_shared(job)
    for sums in (
        job.d_in_proj, job.d_in_bias, job.d_taps, job.d_conv_bias, job.d_x_proj, job.d_dt_proj_t,
        job.d_dt_bias, job.d_A, job.d_D, job.d_out_proj, job.d_out_bias, job.d_norm_weight, job.d_norm_bias,
    ):  # fmt: skip
        clear(sums)


@routine
def backward(job: Job) -> None:
    rank, zeros = job.dt_proj_t.rows, repeated(job.zeros)
    _stage_backward(job)
    for index in range(count_tiles(job) - 1, -1, -1):
        tile = tile_at(job, index)
        enter_backward(job, tile)
        xz = kept(job.all_xz, tile)
        gather(job.selection, job.all_selection, tile)
        convolve_tile(job, tile, xz, True)
        _choose_steps(job, tile, True)

        gather(job.d_out, job.all_d_out, tile)
        project(job, job.d_y, zeros, live(job.d_out, tile), job.out_proj)
        _unwind_gated_scan(job, tile, xz, tile_at(job, index - 1))
        add_outer_products(job, job.d_out_proj, live(job.d_out, tile), job.y)
        if job.given_out_bias.rows:
            add_rows(job.d_out_bias, live(job.d_out, tile))

        multiply(job.d_low_rank, zeros, live(job.d_delta, tile), job.dt_proj)
        copy(job.d_selection, live(job.d_low_rank, tile))
        low_rank = columns_of(live(job.selection, tile), 0, rank)
        multiply(job.d_dt_proj_t, job.d_dt_proj_t, transposed(low_rank), job.d_delta)
        add_rows(job.d_dt_bias, live(job.d_delta, tile))
        project(job, job.d_u, job.d_u, live(job.d_selection, tile), job.x_proj)
        add_outer_products(job, job.d_x_proj, live(job.d_selection, tile), job.u)
        unconvolve_tile(job, tile, xz)

        add_outer_products(job, job.d_in_proj, live(job.d_xz, tile), _gather_input(job, tile))
        if job.given_in_bias.rows:
            add_rows(job.d_in_bias, live(job.d_xz, tile))
        project(job, job.d_x, zeros, live(job.d_xz, tile), job.in_proj)
        if job.given_norm_weight.rows:
            unnormalise_rows(job, job.d_x, job.d_x, live(job.x, tile))
            add_matrix(job.d_x, live(job.d_out, tile))
        scatter(job.all_d_x, job.d_x, tile)
        leave_backward(job, tile)
