"""Mamba-2's scan, and its block after the first projection. `chunk_size` changes no result, and is unused."""

from typing import Any

from torch import Tensor
from torch.nn import functional as F

from ssmcast.mamba_ssm.refusal import refuse
from ssmcast.ops.dense import linear
from ssmcast.ops.duality import ssd
from ssmcast.ops.mamba import MambaState
from ssmcast.ops.mamba2 import NO_LIMIT, Mamba2Options, Mamba2Weights, limited, mamba2_mix


def mamba_chunk_scan_combined(
    x: Tensor,
    dt: Tensor,
    A: Tensor,
    B: Tensor,
    C: Tensor,
    chunk_size: int,
    D: Tensor | None = None,
    z: Tensor | None = None,
    dt_bias: Tensor | None = None,
    initial_states: Tensor | None = None,
    seq_idx: Tensor | None = None,
    cu_seqlens: Tensor | None = None,
    dt_softplus: bool = False,
    dt_limit: tuple[float, float] = NO_LIMIT,
    return_final_states: bool = False,
    **others: Any,
) -> Any:
    """The shapes are those of `ssmcast.ops.ssd`."""
    refuse("mamba_chunk_scan_combined", seq_idx=seq_idx, cu_seqlens=cu_seqlens, **others)
    step = dt if dt_bias is None else dt + dt_bias
    delta = limited(F.softplus(step) if dt_softplus else step.clamp(min=0), dt_limit)
    scanned = ssd(x, delta, A, B, C, D, initial_state=initial_states, return_state=return_final_states)
    y, final = scanned if return_final_states else (scanned, None)
    y = y if z is None else y * F.silu(z)
    return (y, final) if return_final_states else y


def mamba_split_conv1d_scan_combined(
    zxbcdt: Tensor,
    conv1d_weight: Tensor,
    conv1d_bias: Tensor | None,
    dt_bias: Tensor,
    A: Tensor,
    D: Tensor,
    chunk_size: int,
    initial_states: Tensor | None = None,
    seq_idx: Tensor | None = None,
    dt_limit: tuple[float, float] = NO_LIMIT,
    return_final_states: bool = False,
    activation: str = "silu",
    rmsnorm_weight: Tensor | None = None,
    rmsnorm_eps: float = 1e-6,
    outproj_weight: Tensor | None = None,
    outproj_bias: Tensor | None = None,
    headdim: int | None = None,
    ngroups: int = 1,
    norm_before_gate: bool = True,
    **others: Any,
) -> Any:
    others[f"activation={activation!r}"] = activation not in ("silu", "swish")
    refuse("mamba_split_conv1d_scan_combined", seq_idx=seq_idx, **others)
    (channels, taps), state = conv1d_weight.shape, None
    bias = conv1d_weight.new_zeros(channels) if conv1d_bias is None else conv1d_bias
    D = D.view(len(A), -1).expand(-1, headdim or -1)
    weights = Mamba2Weights(conv1d_weight[:, None], bias, dt_bias, A, D, rmsnorm_weight)
    if initial_states is not None:
        state = MambaState(zxbcdt.new_zeros(len(zxbcdt), taps - 1, channels), initial_states.flatten(1, 2))
    options = Mamba2Options(ngroups, dt_limit, rmsnorm_eps, norm_before_gate, return_final_states)
    y, state = mamba2_mix(zxbcdt, weights, state, options, "auto")
    y = y if outproj_weight is None else linear(y, outproj_weight, outproj_bias)
    return y if state is None else (y, state.scan.unflatten(1, D.shape))
