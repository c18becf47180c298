"""The Mamba-2 block between its two projections, as a function of its weights."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ssmcast.ops.dense import rms_norm
from ssmcast.ops.duality import ssd
from ssmcast.ops.mamba import MambaState, convolve

NO_LIMIT = (0.0, math.inf)


class Mamba2Weights(NamedTuple):
    taps: Tensor  # [inner+2*groups*n,1,d_conv]
    conv_bias: Tensor
    dt_bias: Tensor  # [heads]
    A: Tensor  # [heads]
    D: Tensor  # [heads,p]
    norm_weight: Tensor | None  # [inner]


class Mamba2Options(NamedTuple):
    groups: int
    step_limit: tuple[float, float]
    eps: float  # the norm's
    norm_before_gate: bool
    return_state: bool


def mamba2_mix(
    projected: Tensor, w: Mamba2Weights, state: MambaState | None, options: Mamba2Options, backend: str
) -> tuple[Tensor, MambaState | None]:
    """`projected` holds the halves of a gated MLP, often of no width, then z, x, B, C and the steps."""
    (b, l, width), (heads, p), channels = projected.shape, w.D.shape, len(w.taps)
    inner, selection = heads * p, (channels - heads * p) // 2
    mlp = (width - inner - channels - heads) // 2
    mlp_gate, mlp_value, z, xBC, step = projected.split([mlp, mlp, inner, channels, heads], dim=-1)
    past = xBC.new_zeros(b, w.taps.shape[2] - 1, channels) if state is None else state.conv.to(xBC.dtype)
    window = torch.cat([past, xBC], dim=1)
    convolved = convolve(window, w.taps, w.conv_bias, backend.replace("chunked", "auto"))
    x, B, C = convolved.split([inner, selection, selection], dim=-1)
    scanned = ssd(
        x.unflatten(2, (heads, p)),
        limited(F.softplus(step + w.dt_bias), options.step_limit),
        w.A,
        B.unflatten(2, (options.groups, -1)),
        C.unflatten(2, (options.groups, -1)),
        w.D,
        initial_state=None if state is None else state.scan.unflatten(1, (heads, p)),
        return_state=options.return_state,
        backend=backend,
    )
    y, last = scanned if options.return_state else (scanned, None)
    if w.norm_weight is None:
        y = y.flatten(2) * F.silu(z)
    else:
        y = gated_norm(y.flatten(2), z, w.norm_weight, options.eps, options.groups, options.norm_before_gate)
    if mlp:
        y = torch.cat([F.silu(mlp_gate) * mlp_value, y], dim=-1)
    return y, None if last is None else MambaState(window[:, l:].clone(), last.flatten(1, 2))


def limited(delta: Tensor, limit: tuple[float, float]) -> Tensor:
    return delta if tuple(limit) == NO_LIMIT else delta.clamp(*limit)


def gated_norm(
    x: Tensor, z: Tensor | None, weight: Tensor, eps: float, groups: int, norm_before_gate: bool
) -> Tensor:
    """RMSNorm over each of some equal runs of channels, in at least float32, and a gate of SiLU(z)."""
    y = x if z is None or norm_before_gate else x * F.silu(z)
    wide = torch.promote_types(y.dtype, torch.float32)
    y, weight = y.to(wide), weight.to(wide)
    if groups == 1:
        y = rms_norm(y, weight, eps)
    else:
        y = F.rms_norm(y.unflatten(-1, (groups, -1)), (y.shape[-1] // groups,), eps=eps).flatten(-2) * weight
    return (y * F.silu(z) if z is not None and norm_before_gate else y).to(x.dtype)
