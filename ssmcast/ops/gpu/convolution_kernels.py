"""The Mamba block's depthwise convolution and SiLU in Triton.

A program takes STEPS by CHANNELS of one sequence.
A window `[b, l+TAPS-1, d]` gives `[b,l,d]`. All tensors are contiguous, and the taps are `[d,TAPS]`.
"""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from ssmcast.ops.gpu.scan_kernels import read, silu_slope


@triton.jit
def _place(
    length: tensor, d: tensor, STEPS: constexpr, CHANNELS: constexpr
) -> tuple[tensor, tensor, tensor, tensor]:
    """This program's sequence, its stretch counted over all sequences, its steps and its channels."""
    program, blocks, stretches = tl.program_id(0).to(tl.int64), tl.cdiv(d, CHANNELS), tl.cdiv(length, STEPS)
    stretch = program // blocks
    t = stretch % stretches * STEPS + tl.arange(0, STEPS)[:, None]
    return stretch // stretches, stretch, t, program % blocks * CHANNELS + tl.arange(0, CHANNELS)[None, :]


@triton.jit
def _convolved(
    earliest: tensor, inside: tensor, taps: tensor, bias: tensor, channel: tensor, d: tensor, TAPS: constexpr
) -> tensor:
    total = read(bias + channel, channel < d)
    for k in tl.static_range(TAPS):
        total = total + read(earliest + k * d, inside) * read(taps + channel * TAPS + k, channel < d)
    return total


@triton.jit(do_not_specialize=["l"])
def forward(
    window: tensor, taps: tensor, bias: tensor, u: tensor,
    l: tensor, d: tensor, TAPS: constexpr, STEPS: constexpr, CHANNELS: constexpr,
) -> None:  # fmt: skip
    sequence, _, t, channel = _place(l, d, STEPS, CHANNELS)
    inside, earliest = (t < l) & (channel < d), window + (sequence * (l + TAPS - 1) + t) * d + channel
    x = _convolved(earliest, inside, taps, bias, channel, d, TAPS)
    tl.store(u + (sequence * l + t) * d + channel, x * tl.sigmoid(x), mask=inside)


@triton.jit(do_not_specialize=["l"])
def backward_to_weights(
    window: tensor, taps: tensor, bias: tensor, d_u: tensor, d_convolved: tensor, d_weights: tensor,
    l: tensor, d: tensor, TAPS: constexpr, STEPS: constexpr, CHANNELS: constexpr,
) -> None:  # fmt: skip
    """d_weights is `[stretches, TAPS+1, d]`: each stretch's share for the taps, then for the bias."""
    sequence, stretch, t, channel = _place(l, d, STEPS, CHANNELS)
    inside, earliest = (t < l) & (channel < d), window + (sequence * (l + TAPS - 1) + t) * d + channel
    here, share = (sequence * l + t) * d + channel, d_weights + stretch * (TAPS + 1) * d + channel
    d_x = read(d_u + here, inside) * silu_slope(_convolved(earliest, inside, taps, bias, channel, d, TAPS))
    tl.store(d_convolved + here, d_x, mask=inside)
    for k in tl.static_range(TAPS):
        tl.store(
            share + k * d, tl.sum(d_x * read(earliest + k * d, inside), 0, keep_dims=True), mask=channel < d
        )
    tl.store(share + TAPS * d, tl.sum(d_x, 0, keep_dims=True), mask=channel < d)


@triton.jit(do_not_specialize=["l"])
def backward_to_window(
    taps: tensor, d_convolved: tensor, d_window: tensor,
    l: tensor, d: tensor, TAPS: constexpr, STEPS: constexpr, CHANNELS: constexpr,
) -> None:  # fmt: skip
    """A launch of its own, because it reads what neighbouring programs of `backward_to_weights` wrote."""
    length = l + TAPS - 1
    sequence, _, t, channel = _place(length, d, STEPS, CHANNELS)
    total = tl.zeros((STEPS, CHANNELS), tl.float32)
    for k in tl.static_range(TAPS):
        d_x = read(d_convolved + (sequence * l + t - k) * d + channel, (t >= k) & (t - k < l) & (channel < d))
        total += d_x * read(taps + channel * TAPS + k, channel < d)
    tl.store(d_window + (sequence * length + t) * d + channel, total, mask=(t < length) & (channel < d))
