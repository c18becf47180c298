"""The two halves of an S5 layer (Smith et al., 2023) as FlowState has it: the states, and what is read there.

A state is n complex numbers, held as 2n floats with each real part beside its imaginary part.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

NORM_EPS = 1e-5


class Recurrence(NamedTuple):
    """h_t = decay h_{t-1} + gain u_t, with complex factors `[n]`."""

    decay: Tensor
    gain: Tensor


class Readout(NamedTuple):
    from_states: Callable[[Tensor], Tensor]  # Re(C h)
    skip: Tensor  # D
    gate: Callable[[Tensor], Tensor]
    norm_weight: Tensor
    norm_bias: Tensor


def zero_order_hold(poles: Tensor, step: Tensor) -> Recurrence:
    """The exact steps of h' = poles h + u, for an input that is constant during each."""
    decay = torch.exp(poles * step)
    return Recurrence(decay, (decay - 1) / poles)


def scan_states(u: Tensor, recurrence: Recurrence, state: Tensor) -> Tensor:
    """The states `[b,l,2n]` after each step of `u`, going on from `state` `[b,2n]`."""
    driven = recurrence.gain * _as_complex(u)
    first = driven[:, :1] + recurrence.decay * _as_complex(state)[:, None]
    return torch.view_as_real(_scan(recurrence.decay, torch.cat([first, driven[:, 1:]], 1))).flatten(-2)


def read_out(states: Tensor, x: Tensor, readout: Readout) -> Tensor:
    """The layer's output `[...,d]`, from its states and its input `x`."""
    z = F.selu(readout.from_states(states) + readout.skip * x)
    gated = z * torch.sigmoid(readout.gate(z))
    return x + F.layer_norm(gated, x.shape[-1:], readout.norm_weight, readout.norm_bias, NORM_EPS)


def _as_complex(pairs: Tensor) -> Tensor:
    return torch.view_as_complex(pairs.unflatten(-1, (-1, 2)))


def _scan(decay: Tensor, u: Tensor) -> Tensor:
    """Brent and Kung's parallel scan: pairs of steps are a recurrence of half the length."""
    length = u.shape[1]
    if length == 1:
        return u
    even, odd = (F.pad(u, (0, 0, 0, 1)) if length % 2 else u).unflatten(1, (-1, 2)).unbind(2)
    odd = _scan(decay * decay, decay * even + odd)
    even = even + decay * F.pad(odd[:, :-1], (0, 0, 1, 0))
    return torch.stack([even, odd], 2).flatten(1, 2)[:, :length]
