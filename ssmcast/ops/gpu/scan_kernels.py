"""The selective scan in Triton. A program takes a few channels of one sequence through all of its steps.

Its states are a tile `[N, CHANNELS]` in registers; u_t is a row, and B_t a column.
The forward pass keeps the tile every CHUNK steps, and the backward pass recomputes each chunk from there.
No program reads what it or another one writes, and none uses atomics, so there is nothing to race.
Sequences are matrices of `b * l` rows, and every offset is 64 bits wide. A and the states are `[..., n, d]`.
With a GATE, "multiply" or "add", the kernels also do the Mamba block's softplus of delta and its gate by z.
"""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

LOG2_E = constexpr(1.4426950408889634)
# Told that these are round numbers, Triton gives each thread four channels of one state. Untold, it gives
# it one channel of several states, which has far less to exchange, and one compilation serves all sizes.
_UNTOLD = ["l", "d", "u_row", "delta_row", "z_row", "B_row", "C_row"]


@triton.jit
def read(pointers: tensor, mask: tensor) -> tensor:
    return tl.load(pointers, mask=mask, other=0.0).to(tl.float32)


@triton.jit
def silu_slope(x: tensor) -> tensor:
    gate = tl.sigmoid(x)
    return gate * (1.0 + x * (1.0 - gate))


@triton.jit
def _step_size(x: tensor, mask: tensor, GATE: constexpr) -> tensor:
    """Zero past the end, which leaves the states as they are."""
    if GATE is not None:
        # Softplus. The series of log(1 + e) = 2 atanh(s) keeps the digits of a small step.
        e = tl.exp(-tl.abs(x))
        s = e / (2.0 + e)
        q = s * s
        series = 2.0 + q * (2 / 3 + q * (2 / 5 + q * (2 / 7 + q * (2 / 9 + q * (2 / 11)))))
        x = tl.where(mask, tl.maximum(x, 0.0) + s * series, 0.0)
    return x


@triton.jit
def _place(d: tensor, N: constexpr, CHANNELS: constexpr) -> tuple[tensor, tensor, tensor, tensor]:
    """This program's sequence, its block of channels, the channels in it, and the states."""
    program, blocks = tl.program_id(0).to(tl.int64), tl.cdiv(d, CHANNELS)
    block = program % blocks
    channel = block * CHANNELS + tl.arange(0, CHANNELS)[None, :]
    return program // blocks, block, channel, tl.arange(0, N)[:, None].to(tl.int64)


@triton.jit
def _end(sequence: tensor, l: tensor) -> tensor:
    """The row after the sequence, as a tile: Triton's interpreter cannot use a scalar in a mask."""
    return tl.zeros((1, 1), tl.int64) + (sequence + 1) * l


@triton.jit(do_not_specialize=_UNTOLD)
def forward(
    u: tensor, u_row: tensor, delta: tensor, delta_row: tensor, z: tensor, z_row: tensor,
    B: tensor, B_row: tensor, C: tensor, C_row: tensor, A: tensor, D: tensor,
    initial: tensor, y: tensor, final: tensor, checkpoints: tensor,
    l: tensor, d: tensor, n: tensor, N: constexpr, CHANNELS: constexpr, CHUNK: constexpr, GATE: constexpr,
) -> None:  # fmt: skip
    sequence, _, channel, state = _place(d, N, CHANNELS)
    tile, in_tile = state * d + channel, (state < n) & (channel < d)
    rates, skip = read(A + tile, in_tile) * LOG2_E, read(D + channel, channel < d)
    h = tl.zeros((N, CHANNELS), tl.float32)
    if initial is not None:
        h = read(initial + sequence * n * d + tile, in_tile)
    chunks, end = tl.cdiv(l, CHUNK), _end(sequence, l)
    chunk = 0
    while chunk < chunks:  # the interpreter of Triton 3.6 cannot make a range of a tensor
        if checkpoints is not None:
            tl.store(checkpoints + (sequence * chunks + chunk) * n * d + tile, h, mask=in_tile)
        first = sequence * l + chunk * CHUNK
        outputs = ()
        for k in tl.static_range(CHUNK):
            t = first + k
            channels, states = (channel < d) & (t < end), (state < n) & (t < end)
            u_t = read(u + t * u_row + channel, channels)
            step = _step_size(read(delta + t * delta_row + channel, channels), channels, GATE)
            h = tl.exp2(step * rates) * h + read(B + t * B_row + state, states) * (step * u_t)
            y_t = tl.sum(h * read(C + t * C_row + state, states), 0, keep_dims=True) + skip * u_t
            if GATE is not None:
                z_t = read(z + t * z_row + channel, channels)
                y_t = y_t + z_t * tl.sigmoid(z_t) if GATE == "add" else y_t * z_t * tl.sigmoid(z_t)
            outputs += (y_t,)  # type: ignore[assignment]
        # With no store between them, a chunk's loads can all be under way at once.
        for k in tl.static_range(CHUNK):
            tl.store(y + (first + k) * d + channel, outputs[k], mask=(channel < d) & (first + k < end))
        chunk += 1
    tl.store(final + sequence * n * d + tile, h, mask=in_tile)


@triton.jit(do_not_specialize=_UNTOLD)
def backward(
    u: tensor, u_row: tensor, delta: tensor, delta_row: tensor, z: tensor, z_row: tensor,
    B: tensor, B_row: tensor, C: tensor, C_row: tensor, A: tensor, D: tensor,
    checkpoints: tensor, d_y: tensor, d_final: tensor,
    d_u: tensor, d_delta: tensor, d_z: tensor, d_BC: tensor, d_A: tensor, d_D: tensor, d_initial: tensor,
    l: tensor, d: tensor, n: tensor, N: constexpr, CHANNELS: constexpr, CHUNK: constexpr, GATE: constexpr,
) -> None:  # fmt: skip
    """d_A and d_D are left as a share for each sequence, and d_BC `[b*l,blocks,2,n]` for each block."""
    sequence, block, channel, state = _place(d, N, CHANNELS)
    tile, in_tile = state * d + channel, (state < n) & (channel < d)
    rates, skip = read(A + tile, in_tile) * LOG2_E, read(D + channel, channel < d)
    d_h = read(d_final + sequence * n * d + tile, in_tile)
    sum_A, sum_D = tl.zeros((N, CHANNELS), tl.float32), tl.zeros((1, CHANNELS), tl.float32)
    chunks, end = tl.cdiv(l, CHUNK), _end(sequence, l)
    chunk = chunks
    while chunk > 0:
        chunk -= 1
        first = sequence * l + chunk * CHUNK
        h = (read(checkpoints + (sequence * chunks + chunk) * n * d + tile, in_tile),)
        for k in tl.static_range(CHUNK):
            t = first + k
            channels, states = (channel < d) & (t < end), (state < n) & (t < end)
            step = _step_size(read(delta + t * delta_row + channel, channels), channels, GATE)
            drive = step * read(u + t * u_row + channel, channels)
            h_t = tl.exp2(step * rates) * h[k] + read(B + t * B_row + state, states) * drive
            h += (h_t,)  # type: ignore[assignment]
        for k in tl.static_range(CHUNK - 1, -1, -1):
            t = first + k
            channels, states = (channel < d) & (t < end), (state < n) & (t < end)
            u_t, delta_t = (
                read(u + t * u_row + channel, channels),
                read(delta + t * delta_row + channel, channels),
            )
            B_t, C_t = read(B + t * B_row + state, states), read(C + t * C_row + state, states)
            step, d_y_t = _step_size(delta_t, channels, GATE), read(d_y + t * d + channel, channels)
            if GATE is not None:
                z_t = read(z + t * z_row + channel, channels)
                d_z_t = d_y_t * silu_slope(z_t)
                if GATE == "multiply":
                    d_z_t *= tl.sum(h[k + 1] * C_t, 0, keep_dims=True) + skip * u_t
                    d_y_t *= z_t * tl.sigmoid(z_t)
                tl.store(d_z + t * d + channel, d_z_t, mask=channels)
            d_h += C_t * d_y_t
            share = d_BC + (t * tl.cdiv(d, CHANNELS) + block) * 2 * n + state
            tl.store(share, tl.sum(d_h * (step * u_t), 1, keep_dims=True), mask=states)
            tl.store(share + n, tl.sum(h[k + 1] * d_y_t, 1, keep_dims=True), mask=states)
            d_drive = tl.sum(d_h * B_t, 0, keep_dims=True)
            d_h *= tl.exp2(step * rates)
            d_exponent = d_h * h[k]
            d_step = tl.sum(d_exponent * rates, 0, keep_dims=True) * (1 / LOG2_E) + d_drive * u_t
            if GATE is not None:
                d_step *= tl.sigmoid(delta_t)
            tl.store(d_delta + t * d + channel, d_step, mask=channels)
            tl.store(d_u + t * d + channel, d_drive * step + skip * d_y_t, mask=channels)
            sum_A += d_exponent * step
            sum_D += d_y_t * u_t
    tl.store(d_A + sequence * n * d + tile, sum_A, mask=in_tile)
    tl.store(d_D + sequence * d + channel, sum_D, mask=channel < d)
    tl.store(d_initial + sequence * n * d + tile, d_h, mask=in_tile)
