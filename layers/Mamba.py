"""The Mamba block (Gu and Dao 2023). Parameter names are those of TSLib and mamba-ssm."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ssmcast.errors import InputError, unknown
from ssmcast.layers.Fast import LayerNorm, RMSNorm
from ssmcast.ops.mamba import MambaOptions, MambaState, MambaWeights, mamba_block

PAPERS_STEPS = (0.001, 0.1)  # the range in which both Mamba papers start the steps


def require_sizes(**sizes: int) -> None:
    for name, size in sizes.items():
        if size < 1:
            raise InputError(f"The Mamba block's {name} must be at least 1, not {size}.")


def step_bias(count: int, step_range: tuple[float, float], floor: float = 0.0) -> nn.Parameter:
    """Its softplus is log-uniform in the range, but no less than the floor."""
    steps = torch.empty(count).uniform_(*map(math.log, step_range)).exp().clamp(min=floor)
    return nn.Parameter(steps.expm1().log())


def bias_or_zeros(conv: nn.Conv1d) -> Tensor:
    return conv.weight.new_zeros(conv.out_channels) if conv.bias is None else conv.bias


class MambaBlock(nn.Module):
    """`[b,l,d]` to `[b,l,d]`, causally: project, convolve, scan, gate and project back.

    `gate="add"` adds SiLU(z) where the paper multiplies. `step_range` makes the steps start log-uniform in
    that range, as in the paper, where TSLib's MambaSimple leaves them to torch's default. The sub-layers
    only hold the weights: they are not called.
    """

    def __init__(
        self,
        d_model: int,
        d_state: int = 16,
        d_conv: int = 4,
        *,
        inner: int | None = None,
        rank: int | None = None,
        bias: bool = False,
        conv_bias: bool = True,
        gate: str = "multiply",
        step_range: tuple[float, float] | None = None,
        backend: str = "auto",
    ) -> None:
        super().__init__()
        if gate not in ("multiply", "add"):
            raise unknown("gate", gate, ("multiply", "add"))
        inner = 2 * d_model if inner is None else inner
        rank = math.ceil(d_model / 16) if rank is None else rank
        require_sizes(d_state=d_state, d_conv=d_conv, inner=inner, rank=rank)
        self.gate, self.backend = gate, backend
        self.in_proj = nn.Linear(d_model, 2 * inner, bias=bias)
        self.conv1d = nn.Conv1d(inner, inner, d_conv, groups=inner, bias=conv_bias)
        self.x_proj = nn.Linear(inner, rank + 2 * d_state, bias=False)
        self.dt_proj = nn.Linear(rank, inner)
        self.A_log = nn.Parameter(torch.arange(1.0, d_state + 1).log().repeat(inner, 1))
        self.D = nn.Parameter(torch.ones(inner))
        self.out_proj = nn.Linear(inner, d_model, bias=bias)
        if step_range is not None:
            self.dt_proj.bias = step_bias(inner, step_range)

    def forward(
        self,
        x: Tensor,
        *,
        initial_state: MambaState | None = None,
        return_state: bool = False,
        residual_norm: RMSNorm | LayerNorm | None = None,
    ) -> Any:
        """The output; with `return_state`, also the state from which the next chunk or step goes on.

        With `residual_norm` the output is x + block(residual_norm(x)), still from one kernel.
        """
        eps = 0.0 if residual_norm is None else float(residual_norm.eps)
        options = MambaOptions(self.gate, return_state, eps, centred=isinstance(residual_norm, LayerNorm))
        y, state = mamba_block(x, self._weights(residual_norm), initial_state, options, self.backend)
        return (y, state) if return_state else y

    def _weights(self, norm: RMSNorm | LayerNorm | None) -> MambaWeights:
        first, conv, step, last = self.in_proj, self.conv1d, self.dt_proj, self.out_proj
        return MambaWeights(
            in_proj=first.weight,
            in_bias=first.bias,
            taps=conv.weight,
            conv_bias=bias_or_zeros(conv),
            x_proj=self.x_proj.weight,
            dt_proj=step.weight,
            dt_bias=step.bias,
            A_log=self.A_log,
            D=self.D,
            out_proj=last.weight,
            out_bias=last.bias,
            norm_weight=None if norm is None else norm.weight,
            norm_bias=norm.bias if isinstance(norm, LayerNorm) else None,
        )

    @torch.no_grad()
    def time_scales(self) -> Tensor:
        """`[inner,n]`: the steps in which each state decays to 1/e, at the step size of a zero input."""
        return 1 / (F.softplus(self.dt_proj.bias)[:, None] * self.A_log.exp())


class ResidualBlock(nn.Module):
    """x + mixer(norm(x)), with the mixer's recurrent mode."""

    def __init__(self, mixer: nn.Module, norm: nn.Module) -> None:
        super().__init__()
        self.mixer, self.norm = mixer, norm

    def forward(self, x: Tensor, *, initial_state: Any = None, return_state: bool = False) -> Any:
        if type(self.mixer) is MambaBlock and _joins_the_kernel(self.norm):
            return self.mixer(
                x, initial_state=initial_state, return_state=return_state, residual_norm=self.norm
            )
        out = self.mixer(self.norm(x), initial_state=initial_state, return_state=return_state)
        return (x + out[0], out[1]) if return_state else x + out


def _joins_the_kernel(norm: Any) -> bool:
    return type(norm) in (RMSNorm, LayerNorm) and norm.weight is not None and norm.weight.dim() == 1
