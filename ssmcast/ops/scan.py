"""The selective scan: its checks and the choice of a back end."""

import torch

from ssmcast.errors import unknown
from ssmcast.ops.scan_torch import loop_scan, parallel_scan

BACKENDS = {"loop": loop_scan, "parallel": parallel_scan}


def default_backend(device: torch.device | str) -> str:
    """The back end that `auto` takes for float32 tensors on a device."""
    return "loop" if torch.device(device).type == "cpu" else "parallel"


def selective_scan(u, delta, A, B, C, D=None, *, initial_state=None, return_state=False, backend="auto"):
    if backend == "auto":
        backend = "parallel" if torch.compiler.is_compiling() else default_backend(u.device)
    if backend not in BACKENDS:
        raise unknown("scan back end", backend, ["auto", *BACKENDS])
    y, state = BACKENDS[backend](u, delta, A, B, C, A.new_zeros(len(A)) if D is None else D, initial_state)
    return (y, state) if return_state else y
