"""Launches the kernels of `scan_kernels`. Nothing here waits for the device, so a CUDA graph can record it.

The inputs are u, delta, A, B, C, D, the initial state `[b,n,d]` or None, and z, which is None without a gate.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ssmcast.ops.fused import Fused, Tensors
from ssmcast.ops.gpu import scan_kernels as kernels
from ssmcast.ops.scan_torch import apply_gate, parallel_scan

_CHUNK = 8  # steps between checkpoints
_WARP_TILE = 256  # states for each warp, eight for each thread: nine such tiles fill the registers
_MOST_WARPS = 8


def triton_scan(
    u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor, state: Tensor | None
) -> tuple[Tensor, Tensor]:
    y, final = SCAN((u, delta, A, B, C, D, None if state is None else state.mT, None), None)
    return y, final.mT


def _tile(n: int) -> tuple[int, int]:
    """The states and the channels that one program holds, both powers of two."""
    states = 1 << (n - 1).bit_length()
    return states, max(1, min(16, _MOST_WARPS * _WARP_TILE // states))


def _rows(x: Tensor | None) -> tuple[Tensor | None, int]:
    """`[b,l,*]` as rows of neighbouring numbers, and their distance. A slice needs no copy."""
    if x is None:
        return None, 0
    x = x.flatten(0, 1)
    x = x if x.stride(1) == 1 else x.contiguous()
    return x, x.stride(0)


def _launch(kernel: Any, inputs: Tensors, gate: str | None, *tensors: Tensor | None) -> None:
    u, delta, A, B, C, D, _, z = inputs
    (b, l, d), n = u.shape, A.shape[1]
    states, channels = _tile(n)
    sequences = [part for x in (u, delta, z, B, C) for part in _rows(x)]
    dense = [None if x is None else x.contiguous() for x in (A.T, D, *tensors)]
    warps = max(1, min(_MOST_WARPS, states * channels // _WARP_TILE))
    grid = (b * -(-d // channels),)  # one axis, as the others end at 65,535
    with torch.cuda.device_of(u):
        kernel[grid](
            *sequences,
            *dense,
            l,
            d,
            n,
            states,
            channels,
            _CHUNK,
            gate,
            num_warps=warps,
            enable_fp_fusion=True,
        )


def _forward(inputs: Tensors, training: bool, gate: str | None) -> tuple[Tensors, Tensors]:
    u, _, A, *_, initial, _ = inputs
    (b, l, d), n = u.shape, A.shape[1]
    y, final = u.new_empty(u.shape), u.new_empty(b, n, d, dtype=torch.float32)
    checkpoints = final.new_empty(b, -(-l // _CHUNK), n, d) if training else None
    _launch(kernels.forward, inputs, gate, initial, y, final, checkpoints)
    return (y, final), (checkpoints,)


def _backward(inputs: Tensors, kept: Tensors, d_outputs: Tensors, gate: str | None) -> Tensors:
    (u, delta, A, *_, z), (checkpoints,) = inputs, kept
    (b, l, d), n = u.shape, A.shape[1]
    d_u, d_delta, d_z = (None if x is None else x.new_empty(x.shape) for x in (u, delta, z))
    shapes = (b, l, -(-d // _tile(n)[1]), 2, n), (b, n, d), (b, d), (b, n, d)
    d_BC, d_A, d_D, d_initial = map(checkpoints.new_empty, shapes)
    gradients = d_u, d_delta, d_z, d_BC, d_A, d_D, d_initial
    _launch(kernels.backward, inputs, gate, checkpoints, *d_outputs, *gradients)
    # Summed here, in a fixed order: atomic additions in the kernel would differ from run to run.
    d_B, d_C = d_BC.sum(2).unbind(2)
    return d_u, d_delta, d_A.sum(0).T, d_B, d_C, d_D.sum(0), d_initial, d_z


def plain_scan(inputs: Tensors, gate: str | None, scan: Callable[..., Tensors] = parallel_scan) -> Tensors:
    """What the kernels compute, in torch."""
    wide: Tensors = [None if x is None else x.float() for x in inputs]
    u, delta, A, B, C, D, initial, z = wide
    delta = delta if gate is None else F.softplus(delta)
    y, final = scan(u, delta, A, B, C, D, None if initial is None else initial.mT)
    return (y if gate is None else apply_gate(y, z, gate)).to(inputs[0].dtype), final.mT


SCAN = Fused(plain_scan, _forward, _backward)
