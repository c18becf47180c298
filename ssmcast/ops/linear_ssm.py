"""Linear state-space systems with dense matrices: x' = A x + B u, y = C x.

A is `[n,n]`, B `[n,p]` and C `[q,n]` for p inputs and q outputs; sequences are `[b,l,p]`. The discrete
system is x_t = A_bar x_{t-1} + B_bar u_t, y_t = C x_t.
`discretize_bilinear` and `ssm_kernel` also take stacks of systems.
"""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ssmcast.errors import InputError, unknown


def hippo_legs(n: int, dtype: torch.dtype = torch.float32) -> tuple[Tensor, Tensor]:
    """A `[n,n]` and B `[n,1]` of HiPPO-LegS, whose state is the input's past in Legendre polynomials."""
    degree = torch.arange(n, dtype=torch.float64)
    B = (2 * degree + 1).sqrt()[:, None]
    A = -(B * B.T).tril(-1) - (degree + 1).diag()
    return A.to(dtype), B.to(dtype)


def random_ssm(
    n: int, inputs: int = 1, outputs: int = 1, *, seed: int = 0, dtype: torch.dtype = torch.float32
) -> tuple[Tensor, Tensor, Tensor]:
    """A, B and C of a continuous system whose state, left alone, shrinks at a rate of at least 0.1."""
    generator = torch.Generator().manual_seed(seed)
    turning, damping, B, C = (
        torch.randn(shape, generator=generator, dtype=torch.float64) / n**0.5
        for shape in [(n, n), (n, n), (n, inputs), (outputs, n)]
    )
    A = turning - turning.T - damping @ damping.T - 0.1 * torch.eye(n, dtype=torch.float64)
    return A.to(dtype), B.to(dtype), C.to(dtype)


def discretize_bilinear(A: Tensor, B: Tensor, step: float | Tensor) -> tuple[Tensor, Tensor]:
    """A_bar and B_bar by the trapezoidal rule. `step` is a number, or one for each system of a stack."""
    step = torch.as_tensor(step, dtype=A.dtype, device=A.device)[..., None, None]
    identity = torch.eye(A.shape[-1], dtype=A.dtype, device=A.device)
    implicit = identity - step / 2 * A
    A_bar = torch.linalg.solve(implicit, identity + step / 2 * A)
    return A_bar, torch.linalg.solve(implicit, (step * B).expand(*implicit.shape[:-1], -1))


def ssm_kernel(A_bar: Tensor, B_bar: Tensor, C: Tensor, length: int) -> Tensor:
    """K `[q,p,length]` with K[:, :, k] = C A_bar^k B_bar, in about log2(length) squarings of A_bar."""
    if length < 1:
        raise InputError(f"A kernel needs a length of at least 1, not {length}.")
    # With k = i * near + j, K_k = (C A^(i * near)) (A^j B): two short tables whose product holds every lag.
    p, q = B_bar.shape[-1], C.shape[-2]
    columns, rows = B_bar.expand(*A_bar.shape[:-1], p), C.expand(*A_bar.shape[:-2], q, -1)
    power, lags = A_bar, 1
    while lags < length:
        if lags * lags < length:
            columns = torch.cat([columns, power @ columns], dim=-1)
        else:
            rows = torch.cat([rows, rows @ power], dim=-2)
        lags *= 2
        if lags < length:
            power = power @ power
    table = (rows @ columns).unflatten(-1, (-1, p)).unflatten(-3, (-1, q))  # [i,q,j,p]
    return table.movedim((-4, -2), (-2, -1)).flatten(-2)[..., :length]


def causal_convolution(u: Tensor, kernel: Tensor, method: Literal["fft", "direct"] = "fft") -> Tensor:
    """y_t = sum_k K_k u_{t-k}, for a kernel `[q,p,lags]`, or `[p,lags]` to filter each input on its own."""
    if u.ndim != 3 or kernel.ndim not in (2, 3) or kernel.shape[-2] != u.shape[-1]:
        raise InputError(
            f"Expected u [b,l,p] and a kernel [q,p,lags] or [p,lags], "
            f"got {list(u.shape)} and {list(kernel.shape)}."
        )
    length, depthwise = u.shape[1], kernel.ndim == 2
    u, kernel = u.mT, kernel[..., :length]
    if method == "direct" or u.shape[0] == 0:  # the FFT refuses an empty batch
        past = F.pad(u, (kernel.shape[-1] - 1, 0))
        weight, groups = (kernel[:, None], len(kernel)) if depthwise else (kernel, 1)
        return F.conv1d(past, weight.flip(-1), groups=groups).mT
    if method != "fft":
        raise unknown("convolution method", method, ["fft", "direct"])
    size = _fast_fft_size(length + kernel.shape[-1] - 1)
    wide = torch.promote_types(u.dtype, torch.float32)
    signal, response = torch.fft.rfft(u.to(wide), size), torch.fft.rfft(kernel.to(wide), size)
    spectrum = signal * response if depthwise else torch.einsum("bpf,qpf->bqf", signal, response)
    return torch.fft.irfft(spectrum, size)[..., :length].mT.to(u.dtype)


def _fast_fft_size(at_least: int) -> int:
    """A power of two times 1, 3 or 5: sizes with large prime factors take several times as long."""
    return min(odd << (-(-at_least // odd) - 1).bit_length() for odd in (1, 3, 5))


def ssm_recurrence(
    A_bar: Tensor,
    B_bar: Tensor,
    C: Tensor,
    u: Tensor,
    *,
    initial_state: Tensor | None = None,
    return_state: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """y `[b,l,q]` step by step from `initial_state` `[b,n]` (default: zero), and if asked the last state."""
    n, p = B_bar.shape
    if u.ndim != 3 or u.shape[1] == 0 or u.shape[2] != p:
        raise InputError(f"Expected u of shape [b,l,{p}] with at least one step, got {list(u.shape)}.")
    state = u.new_zeros(len(u), n) if initial_state is None else initial_state
    if state.shape != (len(u), n):
        raise InputError(f"Expected initial_state of shape {[len(u), n]}, got {list(state.shape)}.")
    states = []
    for drive in (u @ B_bar.T).unbind(1):
        state = torch.addmm(drive, state, A_bar.T)
        states.append(state)
    y = torch.stack(states, dim=1) @ C.T
    return (y, state) if return_state else y
