"""The Mamba block (Gu and Dao 2023). Parameter names are those of TSLib and mamba-ssm."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ssmcast.errors import unknown
from ssmcast.ops import selective_scan


class MambaState(NamedTuple):
    """All that a block keeps of the past."""

    conv: Tensor  # [b,d_conv-1,inner]: the convolution's latest inputs
    scan: Tensor  # [b,inner,n]


class MambaBlock(nn.Module):
    """`[b,l,d]` to `[b,l,d]`, causally: project, convolve, scan, gate and project back."""

    def __init__(
        self,
        d_model: int,
        d_state: int = 16,
        d_conv: int = 4,
        *,
        inner: int | None = None,
        rank: int | None = None,
        bias: bool = False,
        gate: str = "multiply",
        step_range: tuple[float, float] | None = None,
        backend: str = "auto",
    ) -> None:
        super().__init__()
        if gate not in ("multiply", "add"):
            raise unknown("gate", gate, ("multiply", "add"))
        inner = 2 * d_model if inner is None else inner
        rank = math.ceil(d_model / 16) if rank is None else rank
        self.gate, self.backend = gate, backend
        self.in_proj = nn.Linear(d_model, 2 * inner, bias=bias)
        self.conv1d = nn.Conv1d(inner, inner, d_conv, groups=inner)
        self.x_proj = nn.Linear(inner, rank + 2 * d_state, bias=False)
        self.dt_proj = nn.Linear(rank, inner)
        self.A_log = nn.Parameter(torch.arange(1.0, d_state + 1).log().repeat(inner, 1))
        self.D = nn.Parameter(torch.ones(inner))
        self.out_proj = nn.Linear(inner, d_model, bias=bias)
        if step_range is not None:
            steps = torch.empty(inner).uniform_(*map(math.log, step_range)).exp()
            self.dt_proj.bias = nn.Parameter(steps.expm1().log())  # the inverse of softplus

    def forward(self, x, *, initial_state=None, return_state=False):
        l, (inner, n), taps = x.shape[1], self.A_log.shape, self.conv1d.weight[:, 0].T
        x, z = self.in_proj(x).chunk(2, dim=-1)
        past, h = initial_state or (x.new_zeros(x.shape[0], len(taps) - 1, inner), None)
        x = torch.cat([past, x], dim=1)
        u = F.silu(sum((x[:, k : k + l] * tap for k, tap in enumerate(taps)), self.conv1d.bias))
        step, B, C = self.x_proj(u).split([self.dt_proj.in_features, n, n], dim=-1)
        delta = F.softplus(self.dt_proj(step))
        y, h = selective_scan(
            u, delta, -self.A_log.exp(), B, C, self.D, initial_state=h, return_state=True, backend=self.backend
        )
        y = self.out_proj(y * F.silu(z) if self.gate == "multiply" else y + F.silu(z))
        return (y, MambaState(x[:, l:].clone(), h)) if return_state else y

    @torch.no_grad()
    def time_scales(self) -> Tensor:
        """`[inner,n]`: the steps in which each state decays to 1/e, at the step size of a zero input."""
        return 1 / (F.softplus(self.dt_proj.bias)[:, None] * self.A_log.exp())


class ResidualBlock(nn.Module):
    """x + mixer(norm(x)), with the mixer's recurrent mode."""

    def __init__(self, mixer: nn.Module, norm: nn.Module) -> None:
        super().__init__()
        self.mixer, self.norm = mixer, norm

    def forward(self, x, *, initial_state=None, return_state=False):
        out = self.mixer(self.norm(x), initial_state=initial_state, return_state=return_state)
        return (x + out[0], out[1]) if return_state else x + out
