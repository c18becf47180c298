"""The selective scan: its checks and the choice of a back end."""

import os
from collections.abc import Callable
from functools import reduce
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from ssmcast.errors import InputError, unknown
from ssmcast.ops.cpu.kernel import cpu_kernels_failed
from ssmcast.ops.fused import kernels_wanted, needs_torch_form, operations_are_counted
from ssmcast.ops.gpu.check import triton_works
from ssmcast.ops.scan_torch import loop_scan, parallel_scan

# (u, delta, A, B, C, D, initial state or None) -> (y, final state): checked, not empty, and but for Triton
# of one dtype.
Backend = Callable[..., tuple[Tensor, Tensor]]

_TORCH_FORMS: dict[str, Backend] = {"loop": loop_scan, "parallel": parallel_scan}
# The module of each kernel's `<name>_scan`, imported on first use, and the devices that it serves.
_KERNELS = {"numba": ("ssmcast.ops.cpu.scan", ("cpu",)), "triton": ("ssmcast.ops.gpu.scan", ("cuda",))}
BACKENDS = ("auto", *_TORCH_FORMS, *_KERNELS)


def default_backend(device: torch.device | str) -> str:
    """The back end that `auto` takes for float32 tensors on a device."""
    device = torch.device(device)
    if device.type == "cuda":
        index = torch.cuda.current_device() if device.index is None else device.index
        return "triton" if kernels_wanted() and triton_works(torch.device("cuda", index)) else "parallel"
    if device.type == "cpu":
        return "numba" if kernels_wanted() and not cpu_kernels_failed() else "loop"
    return "parallel"


def choose_backend(name: str, *tensors: Tensor | None) -> str:
    """The back end that runs when `name` is asked for. The first tensor decides the device."""
    if name in _TORCH_FORMS:
        return name
    if name not in BACKENDS:
        raise unknown("scan back end", name, BACKENDS)
    if operations_are_counted():  # the parallel form's readout is no matrix product, so torch would omit it
        return "loop"
    if needs_torch_form(*tensors):
        return "parallel"
    given = [tensor for tensor in tensors if tensor is not None]
    device, double = given[0].device, torch.float64 in [tensor.dtype for tensor in given]
    if name == "auto" or not kernels_wanted():
        return "parallel" if double else default_backend(device)
    if name == "triton" and find_spec("triton") is None:
        raise InputError("The triton back end needs the package triton. Install it, or use backend=auto.")
    interpreted = name == "triton" and os.environ.get("TRITON_INTERPRET") == "1"
    if double or not (device.type in _KERNELS[name][1] or interpreted):
        kind = "float64" if double else device.type
        raise InputError(f"The {name} back end cannot take {kind} tensors. Use backend=auto.")
    return name


def selective_scan(
    u: Tensor,
    delta: Tensor,
    A: Tensor,
    B: Tensor,
    C: Tensor,
    D: Tensor | None = None,
    *,
    initial_state: Tensor | None = None,
    return_state: bool = False,
    backend: str = "auto",
) -> Any:
    """h_t = exp(delta_t A) h_{t-1} + delta_t B_t u_t, and y_t = sum_n(h_t C_t) + D u_t.

    u and delta are `[b,l,d]`, A is `[d,n]`, B and C are `[b,l,n]`, D is `[d]` and a state is `[b,d,n]`.
    Returns y in the dtype of u; with `return_state`, also the last state, in at least float32.
    """
    _check(u, A, delta=delta, B=B, C=C, D=D, initial_state=initial_state)
    inputs = u, delta, A, B, C, A.new_zeros(A.shape[0]) if D is None else D, initial_state
    name = choose_backend(backend, *inputs)
    dtype = reduce(torch.promote_types, [x.dtype for x in inputs if x is not None], torch.float32)
    if u.shape[1] == 0:
        y = u.clone()
        state = u.new_zeros(u.shape[0], *A.shape, dtype=dtype) if initial_state is None else initial_state
    else:
        if name in _KERNELS and (u.numel() == 0 or A.numel() == 0):
            name = "parallel"
        scan = _TORCH_FORMS.get(name) or getattr(import_module(_KERNELS[name][0]), f"{name}_scan")
        # Triton widens each number as it reads it.
        y, state = scan(*(x if x is None or name == "triton" else x.to(dtype) for x in inputs))
    return (y.to(u.dtype), state.contiguous()) if return_state else y.to(u.dtype)


def _check(u: Tensor, A: Tensor, **others: Tensor | None) -> None:
    if u.dim() != 3 or A.dim() != 2:
        raise InputError(
            f"u must be [batch, length, d] and A [d, n], not {list(u.shape)} and {list(A.shape)}."
        )
    (b, l, d), n = u.shape, A.shape[1]
    shapes = {
        "delta": (b, l, d),
        "A": (d, n),
        "B": (b, l, n),
        "C": (b, l, n),
        "D": (d,),
        "initial_state": (b, d, n),
    }
    for name, tensor in {"u": u, "A": A, **others}.items():
        if tensor is None:
            continue
        if name in shapes and tensor.shape != shapes[name]:
            raise InputError(
                f"{name} must be {list(shapes[name])} for u of {list(u.shape)} and {n} states, "
                f"not {list(tensor.shape)}."
            )
        if tensor.device != u.device or not tensor.is_floating_point():
            raise InputError(
                f"{name} must be floating-point on {u.device}, not {tensor.dtype} on {tensor.device}."
            )
