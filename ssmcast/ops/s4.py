"""The three parts of an S4 layer, each as a CPU kernel where that is possible, and otherwise in torch."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ssmcast.ops.cpu import s4 as kernels
from ssmcast.ops.fused import Fused, Tensors, suits_cpu_kernels
from ssmcast.ops.linear_ssm import causal_convolution
from ssmcast.ops.modal import ModalSystem

# The kernels keep scratch memory in proportion to the length, so longer sequences go to torch.
LONGEST_FOR_KERNELS = 8192


def impulse_response(system: ModalSystem, length: int) -> Tensor:
    """Each channel's convolution kernel, `[d,length]`."""
    if suits_cpu_kernels(*system) and 0 < length <= LONGEST_FOR_KERNELS:
        return _RESPONSE([torch.cat(system, dim=1)], length)[0]
    return system.dense_kernel(length)


def convolve_channels(u: Tensor, kernel: Tensor) -> Tensor:
    """The causal convolution of each channel of `[b,l,d]` with its own row of `[d,l]`."""
    fits = suits_cpu_kernels(u, kernel) and u.shape[1] <= LONGEST_FOR_KERNELS
    return (_CONVOLUTION if fits else _plain_convolution)([u, kernel])[0]


def mix_channels(y: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """GLU(linear(GELU(y))), with a weight `[2d,d]`."""
    return (_MIX if suits_cpu_kernels(y, weight, bias) else _plain_mix)([y, weight, bias])[0]


def _plain_response(inputs: Tensors, length: int) -> Tensors:
    return [ModalSystem(*inputs[0].chunk(len(ModalSystem._fields), dim=1)).dense_kernel(length)]


def _plain_convolution(inputs: Tensors) -> Tensors:
    u, kernel = inputs
    # An exported graph avoids the FFT, which needs complex numbers.
    return [causal_convolution(u, kernel, "direct" if torch.compiler.is_exporting() else "fft")]


def _plain_mix(inputs: Tensors) -> Tensors:
    y, weight, bias = inputs
    return [F.glu(F.linear(F.gelu(y), weight, bias))]


_RESPONSE = Fused(_plain_response, kernels.respond, kernels.respond_backward)
_CONVOLUTION = Fused(_plain_convolution, kernels.convolve, kernels.convolve_backward)
_MIX = Fused(_plain_mix, kernels.mix, kernels.mix_backward)
