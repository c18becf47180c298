"""The selective scan in plain torch: a loop, which is the oracle, and a form that is parallel over time."""

import torch
from torch import Tensor
from torch.nn import functional as F


def loop_scan(
    u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor, state: Tensor | None
) -> tuple[Tensor, Tensor]:
    """The recurrence as it is written, one small step at a time. h is `[b,n,d]`, torch's fastest layout."""
    A = A.T.contiguous()
    h = u.new_zeros(u.shape[0], *A.shape) if state is None else state.mT
    outputs = []
    # Unbinding keeps the backward pass linear in the length; indexing each step would make it quadratic.
    series = delta[:, :, None], (delta * u)[:, :, None], B[..., None], C[:, :, None]
    for delta_t, drive_t, B_t, C_t in zip(*(x.unbind(1) for x in series), strict=True):
        h = torch.addcmul(drive_t * B_t, (delta_t * A).exp_(), h)
        outputs.append(torch.bmm(C_t, h))
    return torch.cat(outputs, dim=1) + D * u, h.mT


def parallel_scan(
    u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor, state: Tensor | None
) -> tuple[Tensor, Tensor]:
    """All steps at once, in about 2 log2(l) rounds. It holds every state, `[b,l,d,n]`, in memory."""
    decay = torch.exp(delta[..., None] * A)
    drive = (delta * u)[..., None] * B[:, :, None]
    if state is not None:
        drive = torch.cat([drive[:, :1] + decay[:, :1] * state[:, None], drive[:, 1:]], dim=1)
    h = solve_recurrence(decay, drive)
    return (h * C[:, :, None]).sum(-1) + D * u, h[:, -1].clone()


def solve_recurrence(decay: Tensor, drive: Tensor) -> Tensor:
    """h_t = decay_t * h_{t-1} + drive_t along axis 1, by merging neighbouring steps and recursing.

    Decays are only ever multiplied: dividing by their product is wrong as soon as it underflows.
    """
    l = drive.shape[1]
    if l == 1:
        return drive
    if l % 2:
        h = solve_recurrence(decay[:, :-1], drive[:, :-1])
        return torch.cat([h, decay[:, -1:] * h[:, -1:] + drive[:, -1:]], dim=1)
    decay_even, decay_odd = decay.unflatten(1, (l // 2, 2)).unbind(2)
    drive_even, drive_odd = drive.unflatten(1, (l // 2, 2)).unbind(2)
    odd = solve_recurrence(decay_odd * decay_even, decay_odd * drive_even + drive_odd)
    before_even = torch.cat([torch.zeros_like(odd[:, :1]), odd[:, :-1]], dim=1) if l > 2 else 0.0
    return torch.stack([decay_even * before_even + drive_even, odd], dim=2).flatten(1, 2)


def convolve_window(window: Tensor, taps: Tensor, bias: Tensor) -> Tensor:
    """What comes before the Mamba block's scan: `[b,l+d_conv-1,d]` to `[b,l,d]` by the taps, then SiLU."""
    l = window.shape[1] - taps.shape[2] + 1
    return F.silu(sum((window[:, k : k + l] * tap for k, tap in enumerate(taps[:, 0].T.unbind())), bias))


def apply_gate(y: Tensor, z: Tensor, gate: str) -> Tensor:
    """What comes after the Mamba block's scan."""
    return y + F.silu(z) if gate == "add" else y * F.silu(z)
