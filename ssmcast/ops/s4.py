"""An S4 layer's response and convolution: as CPU kernels where that is possible, and otherwise in torch."""

import torch
from torch import Tensor

from ssmcast.ops.cpu import s4 as kernels
from ssmcast.ops.cpu.kernel import CpuKernel, Example
from ssmcast.ops.fused import Tensors
from ssmcast.ops.linear_ssm import causal_convolution
from ssmcast.ops.modal import ModalSystem

# The kernels keep scratch memory in proportion to the length, so longer sequences go to torch.
LONGEST_FOR_KERNELS = 8192


def impulse_response(system: ModalSystem, length: int) -> Tensor:
    """Each channel's convolution kernel, `[d,length]`."""
    if 0 < length <= LONGEST_FOR_KERNELS and _RESPONSE.takes(*system):
        return _RESPONSE([torch.cat(system, dim=1)], length)[0]
    return system.dense_kernel(length)


def convolve_channels(u: Tensor, kernel: Tensor) -> Tensor:
    """The causal convolution of each channel of `[b,l,d]` with its own row of `[d,l]`."""
    return (_CONVOLUTION if u.shape[1] <= LONGEST_FOR_KERNELS else _plain_convolution)([u, kernel])[0]


def _plain_response(inputs: Tensors, length: int) -> Tensors:
    return [ModalSystem(*inputs[0].chunk(len(ModalSystem._fields), dim=1)).dense_kernel(length)]


def _plain_convolution(inputs: Tensors) -> Tensors:
    u, kernel = inputs
    # An exported graph avoids the FFT, which needs complex numbers.
    return [causal_convolution(u, kernel, "direct" if torch.compiler.is_exporting() else "fft")]


def _response_example() -> Example:
    return [0.2 * torch.randn(70, 8 * len(ModalSystem._fields)).tanh()], 400


def _convolution_example() -> Example:
    return ([torch.randn(5, 100, 70), torch.randn(70, 100)],)


_RESPONSE = CpuKernel(_plain_response, kernels.respond, kernels.respond_backward, _response_example)
_CONVOLUTION = CpuKernel(
    _plain_convolution, kernels.convolve, kernels.convolve_backward, _convolution_example
)
