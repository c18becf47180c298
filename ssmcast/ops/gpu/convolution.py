"""Launches the kernels of `convolution_kernels`."""

from typing import Any

import torch
from torch import Tensor

from ssmcast.ops.fused import Fused, Tensors
from ssmcast.ops.gpu import convolution_kernels as kernels
from ssmcast.ops.scan_torch import convolve_window

_STEPS = _CHANNELS = 32


def _launch(kernel: Any, steps: int, window: Tensor, taps: Tensor, *tensors: Tensor) -> None:
    """One program for each tile of `steps` steps of every sequence."""
    (b, length, d), count = window.shape, taps.shape[-1]
    grid = (b * -(-steps // _STEPS) * -(-d // _CHANNELS),)
    with torch.cuda.device_of(window):
        kernel[grid](
            *(x.contiguous() for x in tensors),
            length - count + 1,
            d,
            count,
            _STEPS,
            _CHANNELS,
            enable_fp_fusion=True,
        )


def _forward(inputs: Tensors, training: bool) -> tuple[Tensors, Tensors]:
    window, taps, _ = inputs
    b, length, d = window.shape
    u = window.new_empty(b, length - taps.shape[-1] + 1, d)
    _launch(kernels.forward, u.shape[1], window, taps, *inputs, u)
    return (u,), ()


def _backward(inputs: Tensors, kept: Tensors, d_outputs: Tensors) -> Tensors:
    (window, taps, _), (d_u,) = inputs, d_outputs
    b, l, d = d_u.shape
    d_convolved, d_window = d_u.new_empty(d_u.shape, dtype=torch.float32), window.new_empty(window.shape)
    shares = d_convolved.new_empty(b * -(-l // _STEPS), taps.shape[-1] + 1, d)
    _launch(kernels.backward_to_weights, l, window, taps, *inputs, d_u, d_convolved, shares)
    _launch(kernels.backward_to_window, window.shape[1], window, taps, taps, d_convolved, d_window)
    d_weights = shares.sum(0)
    return d_window, d_weights[:-1].T[:, None], d_weights[-1]


CONVOLUTION = Fused(lambda inputs: [convolve_window(*inputs).to(inputs[0].dtype)], _forward, _backward)
