"""The Mamba-2 block (Dao and Gu 2024). Parameter names are those of mamba-ssm and transformers."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ssmcast.errors import InputError
from ssmcast.layers.Fast import Linear
from ssmcast.layers.Mamba import PAPERS_STEPS, bias_or_zeros, require_sizes, step_bias
from ssmcast.ops.mamba import MambaState, check_block_inputs
from ssmcast.ops.mamba2 import NO_LIMIT, Mamba2Options, Mamba2Weights, gated_norm, mamba2_mix


class GatedRMSNorm(nn.Module):
    """norm(x) * SiLU(z), or norm(x * SiLU(z)), over runs of `group_size` channels."""

    def __init__(
        self,
        hidden_size: int,
        eps: float = 1e-5,
        group_size: int | None = None,
        norm_before_gate: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.eps, self.group_size, self.norm_before_gate = eps, group_size, norm_before_gate
        self.weight, self.bias = nn.Parameter(torch.ones(hidden_size, device=device, dtype=dtype)), None

    def forward(self, x: Tensor, z: Tensor | None = None) -> Tensor:
        groups = len(self.weight) // self.group_size if self.group_size else 1
        return gated_norm(x, z, self.weight, self.eps, groups, self.norm_before_gate)


class Mamba2Block(nn.Module):
    """`[b,l,d]` to `[b,l,d]`, causally: project, convolve, scan by heads, gate, normalise and project back.

    Of the `inner` channels, `scanned` go through the scan and the rest through a gated MLP. `conv1d` and
    `norm` only hold weights.
    """

    def __init__(
        self,
        d_model: int,
        d_state: int = 128,
        d_conv: int = 4,
        *,
        inner: int | None = None,
        head_width: int = 64,
        groups: int = 1,
        scanned: int | None = None,
        bias: bool = False,
        conv_bias: bool = True,
        step_range: tuple[float, float] = PAPERS_STEPS,
        step_floor: float = 0.0,
        step_limit: tuple[float, float] = NO_LIMIT,
        rate_range: tuple[float, float] = (1, 16),
        backend: str = "auto",
    ) -> None:
        super().__init__()
        inner = 2 * d_model if inner is None else inner
        scanned = inner if scanned is None else scanned
        require_sizes(d_state=d_state, d_conv=d_conv, inner=scanned, head_width=head_width, groups=groups)
        if scanned > inner or scanned % (head_width * groups):
            raise InputError(
                f"Mamba-2 cannot cut {scanned} of {inner} inner channels into {groups} equal group(s) of "
                f"heads of {head_width}. Choose a headdim that divides d_model x expand."
            )
        if not 0 < rate_range[0] <= rate_range[1]:
            raise InputError(f"The range of A must be positive and rising, not {rate_range}.")
        heads, convolved = scanned // head_width, scanned + 2 * groups * d_state
        self.groups, self.step_limit, self.backend = groups, step_limit, backend
        self.state_shape: tuple[int, ...] = (heads, head_width, d_state)
        self.in_proj = Linear(d_model, 2 * inner + 2 * groups * d_state + heads, bias=bias)
        self.conv1d = nn.Conv1d(
            convolved, convolved, d_conv, groups=convolved, padding=d_conv - 1, bias=conv_bias
        )
        self.dt_bias = step_bias(heads, step_range, step_floor)
        self.A_log = nn.Parameter(torch.empty(heads).uniform_(*rate_range).log())
        self.D = nn.Parameter(torch.ones(heads))
        self.norm = GatedRMSNorm(scanned, group_size=scanned // groups, norm_before_gate=False)
        self.out_proj = Linear(inner, d_model, bias=bias)

    def forward(
        self, x: Tensor, *, initial_state: MambaState | None = None, return_state: bool = False
    ) -> Any:
        """The output; with `return_state`, also the state from which the next chunk or step goes on."""
        (heads, p, n), taps = self.state_shape, self.conv1d.weight
        check_block_inputs(x, self.in_proj.in_features, initial_state, taps, (heads * p, n))
        A = -self.A_log.to(torch.promote_types(self.A_log.dtype, torch.float32)).exp()
        D, norm = self.D.view(heads, -1).expand(heads, p), getattr(self, "norm", None)
        weights = Mamba2Weights(taps, bias_or_zeros(self.conv1d), self.dt_bias, A, D, norm and norm.weight)
        eps, norm_before_gate = (norm.eps, norm.norm_before_gate) if norm else (0.0, False)
        options = Mamba2Options(self.groups, self.step_limit, eps, norm_before_gate, return_state)
        y, state = mamba2_mix(self.in_proj(x), weights, initial_state, options, self.backend)
        return (self.out_proj(y), state) if return_state else self.out_proj(y)

    @torch.no_grad()
    def time_scales(self) -> Tensor:
        """`[heads]`: the steps in which each head's states decay to 1/e, at the step size of a zero input."""
        return 1 / (F.softplus(self.dt_bias) * self.A_log.exp())
