"""The Mamba block as a function of its weights: as one CPU kernel, or in torch around any other scan."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ssmcast.errors import InputError
from ssmcast.ops.agreement import BFLOAT_TOLERANCE
from ssmcast.ops.cpu import mamba as kernels
from ssmcast.ops.cpu.kernel import CpuKernel, Example
from ssmcast.ops.cpu.mamba import MambaOptions, MambaWeights
from ssmcast.ops.dense import depthwise, linear, rms_norm
from ssmcast.ops.fused import Tensors
from ssmcast.ops.mamba_pieces import in_pieces, threads_per_sequence
from ssmcast.ops.mamba_shortcuts import Shortcut, shortcut_for, single_step
from ssmcast.ops.scan import choose_backend, selective_scan
from ssmcast.ops.scan_torch import apply_gate, convolve_window

_VECTOR = 16  # channels, with fewer of which oneDNN's convolution leaves lanes empty
_AMX_WIDTH = 256  # from here on, products on AMX should save more than fusing does: an estimate, never timed


class MambaState(NamedTuple):
    """All that a block keeps of the past."""

    conv: Tensor  # [b,d_conv-1,channels]: the convolution's latest inputs
    scan: Tensor  # [b,inner,n]


def mamba_block(
    x: Tensor, weights: MambaWeights, state: MambaState | None, options: MambaOptions, backend: str
) -> tuple[Tensor, MambaState | None]:
    """`[b,l,d]` to `[b,l,d]`, and the state after the last step if that is asked for."""
    d = weights.in_proj.shape[1]
    check_block_inputs(x, d, state, weights.taps, weights.A_log.shape)
    if weights.norm_weight is not None and weights.norm_weight.shape != (d,):
        raise InputError(f"This Mamba block needs a norm of width {d}, not {weights.norm_weight.shape[0]}.")
    packed = None if state is None else torch.cat([state[1].mT, state[0]], dim=1)
    bfloat = (
        x.is_cpu and torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu") is torch.bfloat16
    )
    inputs = x.to(weights.in_proj.dtype) if bfloat else x, packed, *weights
    fuses = backend in ("auto", "numba") and not (bfloat and d >= _AMX_WIDTH and _has_amx())
    kernel = _ROUNDING if bfloat else _FUSED
    if fuses and not _shortcut(inputs, options, backend) and kernel.takes(*inputs):
        y, packed, _ = _on_threads(kernel, inputs, options._replace(bfloat=bfloat))
    else:
        y, packed, _ = _plain((x, packed, *weights), options, backend)
    if packed is None:
        return y, None
    n = weights.A_log.shape[1]
    return y, MambaState(packed[:, n:].clone(), packed[:, :n].mT.clone(memory_format=torch.contiguous_format))


def _on_threads(kernel: CpuKernel, inputs: Tensors, options: MambaOptions) -> Tensors:
    w = MambaWeights(*inputs[2:])

    def to_convolve(x: Tensor) -> Tensor:
        return F.linear(_normalise(x, w, options), w.in_proj, w.in_bias).chunk(2, dim=-1)[0]

    threads = threads_per_sequence(inputs[0], w)
    return (
        in_pieces(kernel, to_convolve, inputs, options, threads) if threads > 1 else kernel(inputs, options)
    )


def _has_amx() -> bool:
    """Only oneDNN uses Intel's matrix unit, which is several times as fast as its vector units."""
    return torch.cpu._is_amx_tile_supported()


def _plain(inputs: Tensors, options: MambaOptions, backend: str = "parallel") -> Tensors:
    x, packed, w = inputs[0], inputs[1], MambaWeights(*inputs[2:])
    (b, l, _), (inner, n) = x.shape, w.A_log.shape
    shortcut = _shortcut(inputs, options, backend)
    project = linear if shortcut is single_step else F.linear
    x, z = project(_normalise(x, w, options), w.in_proj, w.in_bias).chunk(2, dim=-1)
    taps = w.taps[..., -l:] if shortcut else w.taps  # the others would meet only zeros
    past = x.new_zeros(b, taps.shape[2] - 1, inner) if packed is None else packed[:, n:].to(x.dtype)
    window = torch.cat([past, x], dim=1)
    u = convolve(window, taps, w.conv_bias, backend)
    if shortcut:
        y = apply_gate(shortcut(u, w), z, options.gate)
    else:
        low_rank, B, C = F.linear(u, w.x_proj).split([w.dt_proj.shape[1], n, n], dim=-1)
        step, start = F.linear(low_rank, w.dt_proj, w.dt_bias), None if packed is None else packed[:, :n]
        y, h = _gated_scan((u, step, -w.A_log.exp(), B, C, w.D, start, z), options.gate, backend)
    y = project(y, w.out_proj, w.out_bias)
    final = torch.cat([h, window[:, l:]], dim=1) if options.return_state else None
    elapsed = F.softplus(step).sum(1) if options.return_elapsed else None
    return y if w.norm_weight is None else inputs[0] + y, final, elapsed


def _normalise(x: Tensor, w: MambaWeights, options: MambaOptions) -> Tensor:
    if options.centred:
        return F.layer_norm(x, x.shape[-1:], w.norm_weight, w.norm_bias, options.eps)
    return x if w.norm_weight is None else rms_norm(x, w.norm_weight, options.eps)


def _shortcut(inputs: Tensors, options: MambaOptions, backend: str) -> Shortcut | None:
    """A faster way than the kernels' for these shapes. None of them keeps a state."""
    x, packed, w = inputs[0], inputs[1], MambaWeights(*inputs[2:])
    shortcut = shortcut_for(x, w) if packed is None and not options.return_state else None
    return shortcut if shortcut and choose_backend(backend, *inputs) in ("numba", "triton") else None


def convolve(window: Tensor, taps: Tensor, bias: Tensor, backend: str) -> Tensor:
    """`convolve_window`, as one kernel where there is one."""
    if _on_triton(backend, window[:, taps.shape[2] - 1 :], taps, bias):
        from ssmcast.ops.gpu.convolution import CONVOLUTION

        return CONVOLUTION((window, taps, bias))[0]
    pays = backend in ("auto", "numba") and taps.shape[0] >= _VECTOR and taps.shape[2] > 1
    return (depthwise if pays and window.shape[1] >= taps.shape[2] else convolve_window)(window, taps, bias)


def _gated_scan(inputs: Tensors, gate: str, backend: str) -> Tensors:
    """Here a state is `[b,n,inner]`."""
    if _on_triton(backend, *inputs):
        from ssmcast.ops.gpu.scan import SCAN

        return SCAN(inputs, gate)
    u, step, A, B, C, D, h, z = inputs
    h = None if h is None else h.mT
    y, h = selective_scan(
        u, F.softplus(step), A, B, C, D, initial_state=h, return_state=True, backend=backend
    )
    return apply_gate(y, z, gate), h.mT


def _on_triton(backend: str, x: Tensor, *others: Tensor | None) -> bool:
    return choose_backend(backend, x, *others) == "triton" and x.numel() > 0


def check_block_inputs(
    x: Tensor, d: int, state: MambaState | None, taps: Tensor, state_shape: Sequence[int]
) -> None:
    if x.dim() != 3 or x.shape[2] != d:
        raise InputError(f"This Mamba block takes [batch, length, {d}], not {list(x.shape)}.")
    if state is not None:
        given = [list(part.shape) for part in state]
        fitting = [[x.shape[0], taps.shape[2] - 1, taps.shape[0]], [x.shape[0], *state_shape]]
        if given != fitting:
            raise InputError(
                f"initial_state has the shapes {given}, not {fitting}. "
                "Pass the state that this block returned for the same batch."
            )


def _example() -> Example:
    b, l, d, inner, n, rank, taps = 3, 50, 35, 70, 16, 3, 4
    into = [(2 * inner, d), (2 * inner,), (inner, 1, taps), (inner,)]
    scan = [(rank + 2 * n, inner), (inner, rank), (inner,), (inner, n), (inner,)]
    weights = [0.2 * torch.randn(shape) for shape in [*into, *scan, (d, inner), (d,), (d,), (d,)]]
    inputs = [torch.randn(b, l, d), torch.randn(b, n + taps - 1, inner), *weights]
    return inputs, MambaOptions("multiply", return_state=True, eps=1e-5, centred=True, return_elapsed=True)


def _rounding_example() -> Example:
    inputs, options = _example()
    return inputs, options._replace(bfloat=True)


_FUSED = CpuKernel(_plain, kernels.forward, kernels.backward, _example)
_ROUNDING = CpuKernel(_plain, kernels.forward, kernels.backward, _rounding_example, BFLOAT_TOLERANCE)
