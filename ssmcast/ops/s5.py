"""The two halves of an S5 layer (Smith et al., 2023) as FlowState has it: the states, and what is read there.

n complex numbers are held as 2n floats, each real part beside its imaginary part. What lies between the
matrix products is a CPU kernel where that is possible, and otherwise torch, which also does all training.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ssmcast.ops.cpu import s5 as kernels
from ssmcast.ops.cpu.kernel import CpuKernel, Example
from ssmcast.ops.cpu.launch import PADDING
from ssmcast.ops.fused import Tensors
from ssmcast.ops.packed import Product

NORM_EPS = 1e-5


class Readout(NamedTuple):
    from_states: Product  # Re(C h)
    skip: Tensor  # D
    gate: Product
    norm_weight: Tensor
    norm_bias: Tensor


def zero_order_hold(poles: Tensor, step: Tensor) -> Tensor:
    """`[2,2n]`: a and g of h_t = a h_{t-1} + g u_t, which solves h' = poles h + u exactly in steps."""
    decay = torch.exp(poles * step)
    return _as_pairs(torch.stack([decay, (decay - 1) / poles]))


def scan_states(u: Tensor, factors: Tensor, state: Tensor, stops: Tensor) -> Tensors:
    """The states after each step of `u` `[b,l,2n]`, which they may overwrite, going on from `state` `[b,2n]`.

    Also, always in float32: those at `stops`, ascending places among the b times l steps, and the last.
    """
    return _run(_SCAN, [state, factors], u, stops)


def read_out(states: Tensor, x: Tensor, readout: Readout) -> Tensor:
    """The layer's output `[steps,d]`, from its states and its input `x`."""
    (z,) = _run(_ACTIVATE, [x, readout.skip], readout.from_states(states))
    return _run(_ADD_GATED, [x, readout.norm_weight, readout.norm_bias], z, readout.gate(z), NORM_EPS)[0]


def linear_scan(decay: Tensor, u: Tensor) -> Tensor:
    """h_t = decay h_{t-1} + u_t along `[b,l,n]`, by Brent and Kung: pairs of steps halve the length."""
    length = u.shape[1]
    if length == 1:
        return u
    even, odd = (F.pad(u, (0, 0, 0, 1)) if length % 2 else u).unflatten(1, (-1, 2)).unbind(2)
    odd = linear_scan(decay * decay, decay * even + odd)
    even = even + decay * F.pad(odd[:, :-1], (0, 0, 1, 0))
    return torch.stack([even, odd], 2).flatten(1, 2)[:, :length]


def _run(kernel: CpuKernel, inputs: Tensors, product: Tensor, *options: Any) -> Tensors:
    """Products are passed as options, since they may be bfloat16."""
    fits = product.shape[-1] % PADDING == 0 and not product.requires_grad
    return (kernel if fits else kernel.plain)(inputs, product, *options)


def _as_complex(pairs: Tensor) -> Tensor:
    return torch.view_as_complex(pairs.unflatten(-1, (-1, 2)))


def _as_pairs(numbers: Tensor) -> Tensor:
    return torch.view_as_real(numbers).flatten(-2)


def _plain_scan(inputs: Tensors, u: Tensor, stops: Tensor) -> Tensors:
    state, (decay, gain) = map(_as_complex, inputs)
    driven = gain * _as_complex(u.float())
    first = driven[:, :1] + decay * state[:, None]
    states = _as_pairs(linear_scan(decay, torch.cat([first, driven[:, 1:]], 1)))
    return states, states.flatten(0, 1)[stops], states[:, -1]


def _plain_activate(inputs: Tensors, y: Tensor) -> Tensors:
    x, skip = inputs
    return [F.selu(y + skip * x)]


def _plain_add_gated(inputs: Tensors, z: Tensor, gate: Tensor, eps: float) -> Tensors:
    x, weight, bias = inputs
    return [x + F.layer_norm(z.float() * torch.sigmoid(gate.float()), weight.shape, weight, bias, eps)]


def _scan_example() -> Example:
    factors = zero_order_hold(torch.complex(-torch.rand(80) - 0.1, torch.randn(80)), torch.rand(80))
    return [torch.randn(7, 160), factors], torch.randn(7, 131, 160), torch.tensor([0, 130, 130, 500])


def _activate_example() -> Example:
    return [torch.randn(901, 160), torch.randn(160)], torch.randn(901, 160)


def _add_gated_example() -> Example:
    return [torch.randn(901, 160), *torch.randn(2, 160)], *torch.randn(2, 901, 160), NORM_EPS


_SCAN = CpuKernel(_plain_scan, kernels.scan, None, _scan_example)
_ACTIVATE = CpuKernel(_plain_activate, kernels.activate, None, _activate_example)
_ADD_GATED = CpuKernel(_plain_add_gated, kernels.add_gated, None, _add_gated_example)
