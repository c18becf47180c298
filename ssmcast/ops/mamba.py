"""The Mamba block as a function of its weights: in torch around any scan, or as one CPU kernel."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ssmcast.errors import InputError
from ssmcast.ops.cpu import mamba as kernels
from ssmcast.ops.fused import Fused, Tensors, suits_cpu_kernels
from ssmcast.ops.scan import selective_scan


class MambaWeights(NamedTuple):
    in_proj: Tensor  # [2*inner,d]
    in_bias: Tensor | None
    taps: Tensor  # [inner,1,d_conv]
    conv_bias: Tensor
    x_proj: Tensor  # [rank+2n,inner]
    dt_proj: Tensor  # [inner,rank]
    dt_bias: Tensor
    A_log: Tensor  # [inner,n]
    D: Tensor
    out_proj: Tensor  # [d,inner]
    out_bias: Tensor | None


class MambaState(NamedTuple):
    """All that a block keeps of the past."""

    conv: Tensor  # [b,d_conv-1,inner]: the convolution's latest inputs
    scan: Tensor  # [b,inner,n]


def mamba_block(
    x: Tensor, weights: MambaWeights, state: MambaState | None, *, gate: str, return_state: bool, backend: str
) -> tuple[Tensor, MambaState | None]:
    """`[b,l,d]` to `[b,l,d]`, and the state after the last step if that is asked for."""
    _check(x, weights, state)
    packed = None if state is None else torch.cat([state[1].mT, state[0]], dim=1)
    inputs = x, packed, *weights
    if backend in ("auto", "numba") and suits_cpu_kernels(*inputs):
        y, packed = _FUSED(inputs, gate, return_state)
    else:
        y, packed = _plain(inputs, gate, return_state, backend)
    if packed is None:
        return y, None
    n = weights.A_log.shape[1]
    return y, MambaState(packed[:, n:].clone(), packed[:, :n].mT.clone(memory_format=torch.contiguous_format))


def _plain(inputs: Tensors, gate: str, return_state: bool, backend: str = "parallel") -> Tensors:
    x, packed, w = inputs[0], inputs[1], MambaWeights(*inputs[2:])
    (b, l, _), (inner, n), taps = x.shape, w.A_log.shape, w.taps[:, 0].T
    x, z = F.linear(x, w.in_proj, w.in_bias).chunk(2, dim=-1)
    past = x.new_zeros(b, taps.shape[0] - 1, inner) if packed is None else packed[:, n:]
    window = torch.cat([past, x], dim=1)
    u = F.silu(sum((window[:, k : k + l] * tap for k, tap in enumerate(taps.unbind())), w.conv_bias))
    low_rank, B, C = F.linear(u, w.x_proj).split([w.dt_proj.shape[1], n, n], dim=-1)
    delta = F.softplus(F.linear(low_rank, w.dt_proj, w.dt_bias))
    h = None if packed is None else packed[:, :n].mT
    y, h = selective_scan(
        u, delta, -w.A_log.exp(), B, C, w.D, initial_state=h, return_state=True, backend=backend
    )
    y = F.linear(y + F.silu(z) if gate == "add" else y * F.silu(z), w.out_proj, w.out_bias)
    return y, torch.cat([h.mT, window[:, l:]], dim=1) if return_state else None


def _check(x: Tensor, weights: MambaWeights, state: MambaState | None) -> None:
    d = weights.in_proj.shape[1]
    if x.dim() != 3 or x.shape[2] != d:
        raise InputError(f"This Mamba block takes [batch, length, {d}], not {list(x.shape)}.")
    if state is not None:
        b, (inner, n) = x.shape[0], weights.A_log.shape
        given, fitting = (
            [list(part.shape) for part in state],
            [[b, weights.taps.shape[2] - 1, inner], [b, inner, n]],
        )
        if given != fitting:
            raise InputError(
                f"initial_state has the shapes {given}, not {fitting}. "
                "Pass the state that this block returned for the same batch."
            )


_FUSED = Fused(_plain, kernels.forward, kernels.backward)
