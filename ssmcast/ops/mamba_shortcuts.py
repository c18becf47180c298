"""The Mamba block's selection and scan, from a zero state, at shapes that would leave the kernels idle.

Each maps the convolved input u `[b,l,inner]` to the scan's output. Forecasters reach these shapes when they
treat a channel's embedding as one token, or as a sequence of single numbers.
"""

from collections.abc import Callable
from itertools import product

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional as F

from ssmcast.ops.cpu.mamba import MambaWeights
from ssmcast.ops.dense import linear
from ssmcast.ops.scan import selective_scan

Shortcut = Callable[[Tensor, MambaWeights], Tensor]

_NARROW = 2  # the widest `inner` whose inner^3 scans cost less than one that leaves most of 32 lanes empty
_SIDE_BY_SIDE = 256  # sequences in one scan: more push its states out of the cache
_MANY_STATES = 32  # with fewer, a step of the scan costs little beside the projections
_WORTHWHILE = 100_000  # updates of a state, below which torch's calls cost more than they save


def shortcut_for(x: Tensor, w: MambaWeights) -> Shortcut | None:
    (b, l, _), (inner, n) = x.shape, w.A_log.shape
    if l == 1 and n >= _MANY_STATES and b * n * inner >= _WORTHWHILE:
        return single_step
    scans = inner**3
    return side_by_side if inner <= _NARROW and b > scans and b * l * n >= scans * _WORTHWHILE else None


def single_step(u: Tensor, w: MambaWeights) -> Tensor:
    """Nothing decays, so y = (delta B.C + D) u."""
    n = w.A_log.shape[1]
    low_rank, B, C = linear(u, w.x_proj).split([w.dt_proj.shape[1], n, n], dim=-1)
    delta = F.softplus(linear(low_rank, w.dt_proj, w.dt_bias))
    skip = w.D + 0 * w.A_log[:, 0]  # A gets a gradient of zero, as from a scan, and not None
    return u * torch.addcmul(skip, delta, (B * C).sum(-1, keepdim=True))


def side_by_side(u: Tensor, w: MambaWeights) -> Tensor:
    """Sequences take the place of channels, which needs B and C to be the same for all of them.

    B and C are linear in u. So for each channel j that feeds B and k that feeds C, the scan runs with
    those columns of `x_proj` as constant B and C, u_j joins its input, and u_k scales its output.
    """
    (b, l, inner), n = u.shape, w.A_log.shape[1]
    to_rank, to_B, to_C = w.x_proj.split([w.dt_proj.shape[1], n, n])
    groups = -(-b // _SIDE_BY_SIDE)
    size = -(-b // groups)
    u = F.pad(u, (0, 0, 0, 0, 0, groups * size - b))
    u = rearrange(u, "(groups size) l inner -> inner groups l size", size=size).contiguous()
    delta = F.softplus(torch.addmm(w.dt_bias[:, None], w.dt_proj @ to_rank, u.flatten(1))).view(u.shape)
    A, y = -w.A_log.exp(), [skip * channel for skip, channel in zip(w.D, u, strict=True)]
    for c, j, k in product(range(inner), repeat=3):
        B, C = to_B[:, j].expand(groups, l, n), to_C[:, k].expand(groups, l, n)
        y[c] = y[c] + u[k] * selective_scan(u[c] * u[j], delta[c], A[c].expand(size, n), B, C)
    return rearrange(y, "inner groups l size -> (groups size) l inner")[:b]
