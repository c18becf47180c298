"""S4's convolution mode: the choice of a method for the kernel and for the convolution with it."""

import torch
from torch import Tensor

from ssmcast.ops.linear_ssm import causal_convolution
from ssmcast.ops.modal import ModalSystem


def impulse_response(system: ModalSystem, length: int) -> Tensor:
    """Each channel's convolution kernel, `[d,length]`."""
    return system.dense_kernel(length)


def convolve_channels(u: Tensor, kernel: Tensor) -> Tensor:
    """The causal convolution of each channel of `[b,l,d]` with its own row of `[d,l]`."""
    return causal_convolution(u, kernel, "direct" if torch.compiler.is_exporting() else "fft")
