"""The selective scan, and the Mamba block after its first projection. Here time is the last axis."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ssmcast.errors import InputError
from ssmcast.mamba_ssm.refusal import refuse
from ssmcast.ops.dense import linear
from ssmcast.ops.duality import grouped_scan
from ssmcast.ops.mamba import convolve


def selective_scan_fn(
    u: Tensor,
    delta: Tensor,
    A: Tensor,
    B: Tensor,
    C: Tensor,
    D: Tensor | None = None,
    z: Tensor | None = None,
    delta_bias: Tensor | None = None,
    delta_softplus: bool = False,
    return_last_state: bool = False,
) -> Any:
    """u, delta and z are `[b,d,l]`. B and C are each `[b,n,l]`, `[b,groups,n,l]`, or fixed as `[d,n]`."""
    refuse("selective_scan_fn", **{"a complex A": A.is_complex()})
    _check(u, delta, A, B, C)
    step = delta.mT.to(torch.promote_types(delta.dtype, torch.float32))
    step = step if delta_bias is None else step + delta_bias
    step = F.softplus(step) if delta_softplus else step
    if B.dim() == 2 or C.dim() == 2:
        y, state = _scan_with_fixed(u.mT, step, A, B, C)
        y = y if D is None else y + D * u.mT
    else:
        y, state = grouped_scan(u.mT, step, A, *_by_groups(B, C), D, None, "auto")
    y = (y if z is None else y * F.silu(z.mT)).mT.to(u.dtype).contiguous()
    return (y, state) if return_last_state else y


def _by_groups(B: Tensor, C: Tensor) -> tuple[Tensor, Tensor]:
    """Each as `[b,l,groups,n]`."""
    return torch.broadcast_tensors(*((x[:, None] if x.dim() == 3 else x).movedim(3, 1) for x in (B, C)))


def _scan_with_fixed(u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor) -> tuple[Tensor, Tensor]:
    """A fixed B or C differs between the channels, which the kernels' cannot. So each state gets a scan."""
    y, ones, states = torch.zeros_like(delta), delta.new_ones(len(u), 1, u.shape[1]), []
    for s in range(A.shape[1]):
        into, out_of = (x[:, s] if x.dim() == 2 else 1.0 for x in (B, C))
        selections = _by_groups(*(ones if x.dim() == 2 else x[..., s : s + 1, :] for x in (B, C)))
        part, state = grouped_scan(u * into, delta, A[:, s : s + 1], *selections, None, None, "auto")
        y = y + part * out_of
        states.append(state)
    return y, torch.cat(states, dim=2)


def _check(u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor) -> None:
    if u.dim() != 3 or delta.shape != u.shape or A.dim() != 2 or len(A) != u.shape[1]:
        shapes = f"{list(u.shape)}, {list(delta.shape)} and {list(A.shape)}"
        raise InputError(f"u and delta must be [batch, d, length] and A [d, n], not {shapes}.")
    (b, d, l), n = u.shape, A.shape[1]
    for name, x in {"B": B, "C": C}.items():
        groups = x.shape[1] if x.dim() == 4 else 1
        if x.shape not in ((d, n), (b, n, l), (b, groups, n, l)) or d % groups:
            raise InputError(
                f"{name} must be {[b, n, l]}, {[d, n]}, or [{b}, groups, {n}, {l}] for groups that divide "
                f"{d}, not {list(x.shape)}."
            )


def mamba_inner_fn(
    xz: Tensor,
    conv1d_weight: Tensor,
    conv1d_bias: Tensor | None,
    x_proj_weight: Tensor,
    delta_proj_weight: Tensor,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    A: Tensor,
    B: Tensor | None = None,
    C: Tensor | None = None,
    D: Tensor | None = None,
    delta_bias: Tensor | None = None,
    B_proj_bias: Tensor | None = None,
    C_proj_bias: Tensor | None = None,
    delta_softplus: bool = True,
    checkpoint_lvl: int = 1,
    **others: Any,
) -> Tensor:
    """`[b,2*inner,l]` to `[b,l,d]`."""
    refuse("mamba_inner_fn", B=B, C=C, B_proj_bias=B_proj_bias, C_proj_bias=C_proj_bias, **others)
    (x, z), n = xz.chunk(2, dim=1), A.shape[1]
    window = F.pad(x.mT, (0, 0, conv1d_weight.shape[2] - 1, 0))
    u = convolve(window, conv1d_weight, A.new_zeros(len(A)) if conv1d_bias is None else conv1d_bias, "auto")
    low_rank, B, C = linear(u, x_proj_weight).split([delta_proj_weight.shape[1], n, n], dim=-1)
    delta = linear(low_rank, delta_proj_weight)
    y = selective_scan_fn(u.mT, delta.mT, A, B.mT, C.mT, D, z, delta_bias, delta_softplus)
    return linear(y.mT, out_proj_weight, out_proj_bias)


selective_scan_ref, mamba_inner_ref = selective_scan_fn, mamba_inner_fn
