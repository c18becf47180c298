"""The two halves of an S5 layer (Smith et al., 2023) as FlowState has it: the states, and what is read there.

A state is n complex numbers, held as 2n floats with each real part beside its imaginary part.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ssmcast.ops.cpu import s5 as kernels
from ssmcast.ops.cpu.launch import PADDING
from ssmcast.ops.packed import Product, infers_on_cpu

NORM_EPS = 1e-5


@dataclass(frozen=True)
class Recurrence:
    """h_t = decay h_{t-1} + gain u_t, with complex factors `[n]`."""

    decay: Tensor
    gain: Tensor

    @cached_property
    def as_rows(self) -> Tensor:
        return torch.cat([kernels.factor_rows(self.decay), kernels.factor_rows(self.gain)])


class Readout(NamedTuple):
    from_states: Product  # Re(C h)
    skip: Tensor  # D
    gate: Product
    norm_weight: Tensor
    norm_bias: Tensor


def zero_order_hold(poles: Tensor, step: Tensor) -> Recurrence:
    """The exact steps of h' = poles h + u, for an input that is constant during each."""
    decay = torch.exp(poles * step)
    return Recurrence(decay, (decay - 1) / poles)


def scan_states(
    u: Tensor, recurrence: Recurrence, state: Tensor, stops: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The states after each step of `u` `[b,l,2n]`, which they may overwrite, going on from `state` `[b,2n]`.

    Also, always in float32: those at `stops`, ascending places among the b times l steps, and the last.
    """
    if _suits_kernels(state, recurrence.as_rows):
        return kernels.scan(u, recurrence.as_rows, state, stops)
    driven = recurrence.gain * _as_complex(u.float())
    first = driven[:, :1] + recurrence.decay * _as_complex(state)[:, None]
    states = torch.view_as_real(_scan(recurrence.decay, torch.cat([first, driven[:, 1:]], 1))).flatten(-2)
    return states, states.flatten(0, 1)[stops], states[:, -1]


def read_out(states: Tensor, x: Tensor, readout: Readout) -> Tensor:
    """The layer's output `[steps,d]`, from its states and its input `x`."""
    y, norm = readout.from_states(states), (readout.norm_weight, readout.norm_bias, NORM_EPS)
    if _suits_kernels(x, readout.skip):
        z = kernels.activate(y, x, readout.skip)
        return kernels.add_gated(z, readout.gate(z), x, *norm)
    z = F.selu(y + readout.skip * x)
    return x + F.layer_norm(z * torch.sigmoid(readout.gate(z)), x.shape[1:], *norm)


def _suits_kernels(rows: Tensor, parameter: Tensor) -> bool:
    return rows.shape[1] % PADDING == 0 and infers_on_cpu(rows, parameter)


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
